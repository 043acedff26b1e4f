#include "reporter/util/munge.h"

#include <munge.h>

#include <cstdlib>
#include <memory>

#include "reporter/util/error.h"
#include "reporter/util/shared_library.h"

namespace gpu_report {
namespace {

struct Munge {
    SharedLibrary library{"libmunge.so.2", "munge_missing"_msg};
    LIBRARY_FUNCTION(munge_ctx_create);
    LIBRARY_FUNCTION(munge_ctx_destroy);
    LIBRARY_FUNCTION(munge_ctx_set);
    LIBRARY_FUNCTION(munge_ctx_strerror);
    LIBRARY_FUNCTION(munge_encode);
    LIBRARY_FUNCTION(munge_decode);
};

const Munge& munge() {
    static const Munge functions;
    return functions;
}

using Context = std::unique_ptr<munge_ctx, void (*)(munge_ctx_t)>;
using Allocated = std::unique_ptr<void, void (*)(void*)>;

Context context_for(const std::string& socket) {
    Context context(munge().munge_ctx_create(), munge().munge_ctx_destroy);
    if (!socket.empty()) {
        munge().munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket.c_str());
    }
    return context;
}

void check(munge_err_t code, const Context& context) {
    if (code != EMUNGE_SUCCESS) {
        const char* text = munge().munge_ctx_strerror(context.get());
        throw SourceError(about("MUNGE", text != nullptr ? verbatim(text) : "failed"_msg));
    }
}

}  // namespace

std::string make_credential(const std::string& socket, const std::string& purpose) {
    const Context context = context_for(socket);
    char* text = nullptr;
    const munge_err_t code =
        munge().munge_encode(&text, context.get(), purpose.data(), static_cast<int>(purpose.size()));
    const Allocated owner(text, std::free);
    check(code, context);
    return text;
}

uid_t check_credential(const std::string& socket, const std::string& credential, const std::string& purpose) {
    const Context context = context_for(socket);
    void* payload = nullptr;
    int size = 0;
    uid_t user = 0;
    const munge_err_t code =
        munge().munge_decode(credential.c_str(), context.get(), &payload, &size, &user, nullptr);
    const Allocated owner(payload, std::free);
    check(code, context);
    if (std::string_view(static_cast<const char*>(payload), static_cast<size_t>(size)) != purpose) {
        throw SourceError(about("MUNGE", "credential_for_something_else"_msg));
    }
    return user;
}

}  // namespace gpu_report

#include "reporter/util/shared_library.h"

#include <dlfcn.h>

#include <new>

#include "reporter/util/error.h"

namespace gpu_report {

SharedLibrary::SharedLibrary(const char* file, MessageId if_missing)
    : m_file(file), m_handle(dlopen(file, RTLD_LAZY)) {
    if (m_handle == nullptr) {
        // The loader's words for it.
        if (const std::string_view cause = dlerror();
            cause.find("failed to map segment") != std::string_view::npos) {
            throw std::bad_alloc();
        }
        throw SourceError(if_missing);
    }
}

void* SharedLibrary::address_or_null(const char* name) const {
    return dlsym(m_handle, name);
}

void* SharedLibrary::address_of(const char* name) const {
    void* address = address_or_null(name);
    if (address == nullptr) {
        throw SourceError("library_too_old"_msg(m_file, name));
    }
    return address;
}

}  // namespace gpu_report

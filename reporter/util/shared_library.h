// For libraries that are loaded when first used. libcurl takes 4.7 ms and libmicrohttpd 1.6 ms, as long as
// many whole answers. PAM and MUNGE are quick, but the program must start on machines that lack them.
#pragma once

#include "reporter/messages/message.h"

namespace gpu_report {

class SharedLibrary {
public:
    // Throws SourceError, with a message that names what the library is needed for and its package.
    SharedLibrary(const char* file, MessageId if_missing);

    template <typename Function>
    Function* find(const char* name) const {
        return reinterpret_cast<Function*>(address_of(name));
    }

    // Null if this release of the library has none.
    template <typename Function>
    Function* find_if_there(const char* name) const {
        return reinterpret_cast<Function*>(address_or_null(name));
    }

private:
    void* address_or_null(const char* name) const;
    void* address_of(const char* name) const;

    const char* m_file;
    void* m_handle;
};

// A library that a single-file build has compiled in. The system's own, such as PAM, are never among these.
#ifdef GPU_REPORT_SINGLE_FILE
struct BundledLibrary {
    BundledLibrary(const char* /*file*/, MessageId /*if_missing*/) {}
};
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BUNDLED_FUNCTION(name) decltype(&::name) name = &::name
#else
using BundledLibrary = SharedLibrary;
#define BUNDLED_FUNCTION LIBRARY_FUNCTION
#endif

// In a struct whose first member is `library`: a member with the name and type of that function.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define LIBRARY_FUNCTION(name) decltype(&::name) name = library.find<decltype(::name)>(#name)

}  // namespace gpu_report

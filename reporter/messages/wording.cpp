#include "reporter/messages/wording.h"

#include <utility>

namespace gpu_report {
namespace {

thread_local const Wording* wording_of_thread = nullptr;

}  // namespace

Wording& default_wording() {
    static Wording wording;
    return wording;
}

const Wording& current_wording() {
    return wording_of_thread != nullptr ? *wording_of_thread : default_wording();
}

WordingScope::WordingScope(Wording wording)
    : m_wording(std::move(wording)), m_outer(std::exchange(wording_of_thread, &m_wording)) {}

WordingScope::~WordingScope() {
    wording_of_thread = m_outer;
}

}  // namespace gpu_report

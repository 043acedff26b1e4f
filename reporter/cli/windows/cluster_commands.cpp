// These belong on a cluster's own hosts, and so have nothing to run here.
#include "reporter/cli/commands.h"

namespace gpu_report {

Verb doctor_verb() {
    return {"doctor", {}};
}

Verb sync_verb() {
    return {"sync", {}};
}

Verb serve_verb() {
    return {"serve", {}};
}

Verb relay_verb() {
    return {"relay", {}};
}

Verb sample_verb() {
    return {"sample", {}};
}

Verb enforce_verb() {
    return {"enforce", {}};
}

Verb check_verb() {
    return {"check", {}};
}

}  // namespace gpu_report

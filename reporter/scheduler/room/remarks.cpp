#include "reporter/scheduler/room/remarks.h"

namespace gpu_report {

Message Hindrance::text(const TimeZone& zone) const {
    switch (form) {
    case node_state:
        return state;
    case no_gres:
        return "without_gres"_msg(gres->text());
    case no_gres_left:
        return "without_gres_left"_msg(gres->text());
    case few_cpus_left:
        return setting == CpuSetting::none ? "with_too_few_cpus_left"_msg
                                           : "with_too_few_cpus_left_2"_msg(cpu_setting_text(setting));
    case reserved:
        return from ? "reserved_for_from"_msg(reservation->name, format_local(*from, zone).substr(0, 16))
                    : "reserved_for"_msg(reservation->name);
    case gpus_reserved:
        return "with_gpus_reserved_for"_msg(reservation->name);
    case plain:
        break;
    }
    return id;
}

}  // namespace gpu_report

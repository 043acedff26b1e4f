#include "reporter/views/suspects_view.h"

namespace gpu_report {

std::string suspects_text(const std::vector<Suspect>& suspects, const Style& style) {
    std::string text;
    const bool is_of_one_cluster = std::ranges::all_of(
        suspects, [&](const Suspect& one) { return one.cluster == suspects.front().cluster; });
    for (const Suspect& suspect : suspects) {
        const Message what = suspect.uuid.empty() ? describe(suspect)
                                                  : "with_particulars"_msg(describe(suspect), suspect.uuid);
        text += style.line(sentence(is_of_one_cluster ? what : about(suspect.cluster, what)), ink::k_yellow);
    }
    return text.empty() ? "" : "\n" + text + style.note("how_suspects_are_found"_msg);
}

Json suspects_json(const std::vector<Suspect>& suspects) {
    Json list = Json::array();
    for (const Suspect& suspect : suspects) {
        Json item = Json::object();
        item.set("cluster", suspect.cluster).set("node", suspect.node).set("index", suspect.index);
        item.set("uuid", text_or_null(suspect.uuid)).set("jobs", suspect.jobs).set("failed", suspect.failed);
        item.set("expected_failed", suspect.expected_failed).set("users", suspect.users);
        list.add(item.set("p_value", suspect.chance));
    }
    return list;
}

}  // namespace gpu_report

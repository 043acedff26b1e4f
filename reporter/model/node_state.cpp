#include "reporter/model/node_state.h"

#include <algorithm>
#include <array>

#include "spank/base/text.h"

namespace gpu_report {
namespace {

using Condition = NodeState::Condition;

struct Meaning {
    std::string_view words;
    Condition condition;
    MessageId obstacle;
};

constexpr std::string_view k_powered_down = "powered_down powering_up power_up power ~ #";
constexpr std::string_view k_silent = "not_responding no_respond *";

// Of two with one condition, the later wins.
constexpr std::array<Meaning, 16> k_meanings = {{
    {"idle mixed mix allocated alloc cloud dynamic dynamic_norm dynamic_future power_down ! resume",
     Condition::ready,
     {}},
    {k_powered_down, Condition::ready, {}},
    {"completing comp", Condition::completing, "finishing_job"_msg},
    {"planned plnd -", Condition::planned, "held_for_pending_job"_msg},
    {"reserved resv", Condition::reserved, "reserved"_msg},
    {"maintenance maint $", Condition::maintenance, "in_maintenance"_msg},
    {"blocked perfctrs external", Condition::rebooting, "blocked"_msg},
    {"powering_down %", Condition::rebooting, "powering_down"_msg},
    {"reboot reboot_requested reboot_issued @ ^", Condition::rebooting, "rebooting"_msg},
    {"drain drained draining drng", Condition::drained, "drained"_msg},
    {"fail failing", Condition::drained, "failing"_msg},
    {"future", Condition::down, "not_yet_in_service"_msg},
    {"unknown unk error", Condition::down, "in_unknown_state"_msg},
    {k_silent, Condition::down, "not_responding"_msg},
    {"invalid_reg inval", Condition::down, "misconfigured"_msg},
    {"down", Condition::down, "down_2"_msg},
}};

bool has_word(std::string_view words, std::string_view word) {
    for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
        const size_t end = at + word.size();
        if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) {
            return true;
        }
    }
    return false;
}

std::vector<std::string_view> words_of(std::string_view text) {
    std::vector<std::string_view> words;
    for (std::string_view part : split(text, "+")) {
        while (part.size() > 1 && std::string_view("*~#%$@!^-").find(part.back()) != std::string_view::npos) {
            words.push_back(part.substr(part.size() - 1));
            part.remove_suffix(1);
        }
        // The short form ends in a plus while jobs complete.
        words.push_back(!part.empty() ? part : text.empty() ? "unknown" : "completing");
    }
    return words;
}

}  // namespace

NodeState parse_node_state(std::string_view text) {
    const std::string lower = to_lower(trim(text));
    NodeState state;
    const Meaning* worst = k_meanings.begin();
    std::vector<std::string_view> words = words_of(lower);
    const auto has = [&](std::string_view any_of) {
        return std::ranges::any_of(words, [&](std::string_view word) { return has_word(any_of, word); });
    };
    // A node that boots counts as not responding until its slurmd registers, and takes jobs all the while.
    state.booting = has("powering_up #");
    if (state.booting) {
        std::erase_if(words, [](std::string_view word) { return has_word(k_silent, word); });
    }
    // One that is to be powered down takes jobs only until it is idle.
    if (has("idle") && has("power_down !") && !has(k_powered_down)) {
        words.emplace_back("powering_down");
    }
    for (const auto word : words) {
        const auto* const meaning =
            std::ranges::find_if(k_meanings, [&](const Meaning& m) { return has_word(m.words, word); });
        if (meaning == k_meanings.end()) {
            return {Condition::down, "in_state"_msg(lower)};
        }
        worst = std::max(worst, meaning);
        state.powered_down = state.powered_down || meaning->words == k_powered_down;
        state.planned = state.planned || meaning->condition == Condition::planned;
        state.completing = state.completing || meaning->condition == Condition::completing;
    }
    state.condition = worst->condition;
    state.obstacle = worst->obstacle;
    return state;
}

}  // namespace gpu_report

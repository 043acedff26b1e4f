// The histories here are generated.

#include "reporter/diagnosis/suspects.h"

#include <climits>
#include <cmath>
#include <set>

#include "reporter/diagnosis/excess_failures.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

using Card = std::pair<int, int>;

struct SiteShape {
    int nodes = 250;
    int cards = 4;
    int users = 200;
    int worst_rate = 30;     // in percent; each user has a rate of their own up to this
    int bursts = 60;         // of one user's failures, half of them on one card
    int several_one_in = 8;  // of the jobs, those with several GPUs
    std::set<Card> bad = {};
};

class Generated {
public:
    Generated(const SiteShape& shape, uint64_t seed) : m_shape(shape), m_chance(seed) {
        std::vector<int> rates;
        for (int user = 0; user < shape.users; ++user) {
            m_labels.push_back(m_names.add(
                Labels{.cluster = m_names.add("test"), .user = m_names.add("user" + std::to_string(user))}));
            rates.push_back(m_chance.between(0, shape.worst_rate));
        }
        for (int node = 0; node < shape.nodes; ++node) {
            m_nodes.push_back(m_names.add("n" + std::to_string(node)));
        }
        for (int held = 0; held < shape.nodes * shape.cards * 100;) {
            // Some users run far more than others, and each has nodes that they prefer.
            const int user = m_chance.between(0, m_chance.between(0, shape.users - 1));
            const int node = (m_chance.one_in(3) ? user * 7 + m_chance.between(0, 9)
                                                 : m_chance.between(0, shape.nodes - 1)) %
                             shape.nodes;
            const int gpus = m_chance.one_in(shape.several_one_in) ? m_chance.pick<int>({2, shape.cards}) : 1;
            add(user, {node, m_chance.between(0, shape.cards - gpus)}, gpus, some_time(),
                m_chance.between(0, 99) < rates.at(static_cast<size_t>(user)));
            held += gpus;
        }
        for (int burst = 0; burst < shape.bursts; ++burst) {
            const int user = m_chance.between(0, shape.users - 1);
            const Time start = some_time();
            Card card = some_card();
            for (int task = m_chance.between(10, 200); task > 0; --task) {
                card = burst % 2 == 0 ? card : some_card();
                add(user, card, 1, start + Seconds{task} * 30, !m_chance.one_in(10));
            }
        }
    }

    void add(int user, Card first, int gpus, Time start, bool fails, Cause cause = Cause::error) {
        UsageRow& row = m_rows.emplace_back();
        row.index_group = static_cast<uint8_t>(first.second / UsageRow::k_indices_a_row);
        for (int index = first.second; index < first.second + gpus; ++index) {
            row.index_bits |= 1U << static_cast<unsigned>(index - row.first_index());
            fails = fails || (m_shape.bad.contains({first.first, index}) && m_chance.one_in(3));
        }
        row.start = static_cast<uint32_t>(start);
        row.end = row.start + 20;
        row.job = static_cast<JobId>(m_rows.size());
        row.labels = m_labels.at(static_cast<size_t>(user));
        row.node = m_nodes.at(static_cast<size_t>(first.first));
        row.gpus = gpus;
        row.flags = static_cast<uint16_t>(UsageRow::first_of_run | UsageRow::of_gpu_job |
                                          static_cast<int>(fails ? cause : Cause::completed)
                                              << UsageRow::k_cause_shift);
    }

    // A whole node has the index -1. Another lane gets so many of the last rows.
    std::set<Card> suspects(size_t of_other_lane = 0) {
        RunRowReader reader(m_names, {{}, k_max_time}, {k_max_time});
        SuspectSearch search(m_names, {0, k_max_time});
        SuspectSearch other = search;
        search.add(reader.read(std::span(m_rows).first(m_rows.size() - of_other_lane)));
        other.add(reader.read(std::span(m_rows).last(of_other_lane)));
        search.take(other);
        Records no_uuids({});
        std::set<Card> found;
        for (const Suspect& suspect : search.finish(no_uuids, {})) {
            found.emplace(std::stoi(suspect.node.substr(1)), suspect.index.value_or(-1));
        }
        return found;
    }

private:
    Time some_time() { return k_t0 + m_chance.between(0, 90 * 86400); }
    Card some_card() {
        return {m_chance.between(0, m_shape.nodes - 1), m_chance.between(0, m_shape.cards - 1)};
    }

    SiteShape m_shape;
    Chance m_chance;
    Dictionary m_names;
    std::vector<uint32_t> m_labels;
    std::vector<NameId> m_nodes;
    std::vector<UsageRow> m_rows;
};

struct Score {
    double found = 0;  // of the bad cards
    double histories_with_false = 0;
};

Score score_of(SiteShape shape, int histories, int bad_cards, uint64_t first_seed = 0) {
    for (int i = 0; i < bad_cards; ++i) {
        shape.bad.emplace(i * 11 % shape.nodes, i % shape.cards);
    }
    Score score;
    for (int history = 0; history < histories; ++history) {
        const std::set<Card> named = Generated(shape, first_seed + static_cast<uint64_t>(history)).suspects();
        const auto right = std::ranges::count_if(named, [&](Card card) { return shape.bad.contains(card); });
        score.found += static_cast<double>(right) / histories / std::max(bad_cards, 1);
        score.histories_with_false += right < std::ssize(named) ? 1.0 / histories : 0;
    }
    return score;
}

}  // namespace

TEST_CASE("of 1,000 cards, nine in ten that kill a third of their jobs are named, and hardly any other") {
    const Score score = score_of({}, 21, 10);
    CHECK(score.found >= 0.9);
    CHECK(score.histories_with_false < 0.05);
}

TEST_CASE("the rates in the manual", "[.suspects]") {
    const std::map<std::string, SiteShape> shapes{
        {"usual", {}},
        {"few users", {.nodes = 125, .cards = 8, .users = 20, .bursts = 200}},
        {"many users", {.users = 2000, .bursts = 300, .several_one_in = 3}},
        {"many failures", {.worst_rate = 60}}};
    for (const auto& [name, shape] : shapes) {
        const Score with_bad = score_of(shape, 200, 5, 5000);
        const Score healthy = score_of(shape, 200, 0, 6000);
        WARN(name << ": found " << with_bad.found << ", a false one in " << with_bad.histories_with_false
                  << ", and with no bad card in " << healthy.histories_with_false);
        CHECK(healthy.histories_with_false < 0.05);
    }
}

TEST_CASE("a handful of jobs proves no more than counting their orders does") {
    // Both of each user's two jobs here failed, and their two others did not: one chance in six for each.
    std::vector<Stratum> strata;
    for (uint32_t user = 1; user <= 8; ++user) {
        strata.push_back({user, 4, 2, 2, 2});
        CHECK(chance_of(excess_score(strata)) >= std::pow(6.0, -static_cast<double>(user)));
    }
    CHECK(chance_of(excess_score(strata)) < 0.01);
}

TEST_CASE("a node whose cards all kill jobs is named as a whole") {
    SiteShape shape{.nodes = 20, .users = 30, .bursts = 4};
    shape.bad = {{3, 0}, {3, 1}, {3, 2}, {3, 3}, {9, 2}};
    CHECK(Generated(shape, 1).suspects() == std::set<Card>{{3, -1}, {9, 2}});
}

TEST_CASE("cards past a node's 32nd are told apart, whichever lane meets them") {
    SiteShape shape{
        .nodes = 3, .cards = 70, .users = 30, .worst_rate = 10, .bursts = 0, .several_one_in = INT_MAX};
    shape.bad = {{0, 2}, {1, 34}, {2, 64}};
    for (const size_t of_other_lane : {0U, 50U, 10'000U, 20'990U}) {
        CHECK(Generated(shape, 2).suspects(of_other_lane) == shape.bad);
    }
}

TEST_CASE("broken scripts, a popular node and one crash accuse nothing") {
    Generated history({.nodes = 20, .cards = 8, .users = 30, .worst_rate = 2, .bursts = 0}, 2);
    for (int day = 0; day < 90; ++day) {
        // Each night, two users' scripts fail on one card, between jobs of theirs that work there.
        for (const int user : {0, 1}) {
            history.add(user, {1, 1}, 1, k_t0 + day * k_day, true);
            history.add(user, {1, 2}, 1, k_t0 + day * k_day + 100, false);
        }
        for (int user = 0; user < 30; ++user) {
            history.add(user, {2, user % 8}, 1, k_t0 + day * k_day + 200, day * 30 % 97 == user);
        }
    }
    for (int user = 0; user < 30; ++user) {
        history.add(user, {4, user % 8}, 1, k_t0 + 50, true, Cause::node_failure);
    }
    CHECK(history.suspects().empty());
}

}  // namespace gpu_report::test

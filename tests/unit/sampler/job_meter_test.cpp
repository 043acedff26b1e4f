#include "reporter/sampler/job_meter.h"

#include "reporter/ledger/merge/merge.h"
#include "reporter/model/figure_sums.h"
#include "reporter/model/idle_time.h"
#include "spank/record/line.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

// Jobs 1 and up on one card, whose records go through the ledger's format.
class SharedCard {
public:
    using Processes = std::optional<std::map<JobId, double>>;

    void seat(JobId jobs, double share) {
        for (JobId job = 1; job <= jobs; ++job) {
            if (job > m_starts.size()) {
                m_starts.push_back(start_record(job, "gpu01", m_now, {0}));
                m_starts.back().gpus[0].share = share;
            }
        }
        m_meter.set_jobs(m_starts);
        read(1, 0, {});
    }

    void read(int times, double card, const Processes& processes, bool shows_all_work = true) {
        DriverReading read{0, 0, {card, 9000, 80000}, {}, {}, shows_all_work};
        if (processes) {
            auto& by_job = read.by_job.emplace();
            for (const auto& [job, percent] : *processes) {
                by_job[job] = {percent, 500, {}};
            }
        }
        for (int i = 0; i < times; ++i) {
            m_meter.add({read}, m_now += 5);
        }
    }

    Run run_of(JobId job) const {
        std::vector<Record> records{m_starts.at(job - 1)};
        for (const Record& record : m_meter.unfinished()) {
            if (record.job.id == job) {
                records.push_back(parse_line(to_line(record)).record.value());
            }
        }
        return merge_records(records).at(0);
    }

    // Of the jobs from `first` to `last`.
    FigureSums sums(JobId first, JobId last) const {
        FigureSums sums;
        for (JobId job = first; job <= last; ++job) {
            const Run run = run_of(job);
            for (const Measure& measure : run.holdings.at(0).measures) {
                sums.add(measure.figures, measure.gpu_seconds());
            }
        }
        return sums;
    }

    std::optional<double> utilisation(JobId job) const { return sums(job, job).values()[k_utilisation]; }
    Seconds idle_for(JobId job) const {
        return common_idle_time(idleness_of(run_of(job))).value_or(Window{}).length();
    }

private:
    JobMeter m_meter{{5, 20, {}}};
    std::vector<Record> m_starts;
    Time m_now = k_t0;
};

}  // namespace

TEST_CASE("a job that uses all of its share is not idle, however small that is") {
    for (const JobId jobs : {1U, 2U, 3U, 24U}) {
        SharedCard card;
        card.seat(jobs, 1.0 / 24);
        std::map<JobId, double> processes;
        for (JobId job = 1; job <= jobs; ++job) {
            processes[job] = 4;
        }
        card.read(12, 4.0 * jobs, processes);
        CHECK(card.utilisation(jobs) == 96);
        CHECK(card.idle_for(jobs) == 0);
        CHECK(card.sums(1, jobs).values()[k_idle_time] == 0);
        CHECK(card.sums(1, jobs).card_utilisation().value() == Approx(4.0 * jobs).margin(0.01));
    }
}

TEST_CASE("a job on a busy card is idle only if the driver shows that all the work is that of others") {
    const auto second_job = [](double share, const SharedCard::Processes& processes, bool shows_all_work) {
        SharedCard card;
        card.seat(3, share);
        card.read(12, 90, processes, shows_all_work);
        CHECK(card.sums(1, 3).card_utilisation().value() == Approx(90));
        CHECK(card.idle_for(2) == (card.utilisation(2) == 0 ? 60 : 0));
        return card.utilisation(2);
    };
    using Use = std::map<JobId, double>;
    CHECK(second_job(0.25, Use{{1, 90}}, true) == 0);
    CHECK(second_job(0.01, Use{{1, 90}}, true) == 0);
    CHECK(second_job(0.25, Use{{1, 90}, {2, 0}}, true) == 0);
    CHECK(second_job(0.25, Use{{1, 20}, {2, 70}}, false) == 100);
    // Less than 1% of the card can be all of its share.
    CHECK(!second_job(0.01, Use{{1, 90}, {2, 0}}, true));
    // MPS, with a server that is not recognised and with one that is.
    CHECK(!second_job(0.25, Use{{1, 90}}, false));
    CHECK(!second_job(0.25, Use{{0, 80}, {1, 10}}, true));
    CHECK(!second_job(0.25, Use{}, true));
    CHECK(!second_job(0.25, std::nullopt, false));
}

TEST_CASE("the idle minutes of a card under MPS do not pass for the mean of its jobs") {
    SharedCard card;
    card.seat(3, 0.25);
    card.read(100, 0, {}, false);
    CHECK(std::pair(card.utilisation(1), card.idle_for(1)) == std::pair(std::optional(0.0), Seconds{500}));
    card.read(1, 90, {}, false);
    CHECK(std::pair(card.utilisation(1), card.idle_for(1)) == std::pair(std::optional(0.0), Seconds{0}));
    card.read(89, 90, {}, false);
    card.read(10, 0, {}, false);
    CHECK(!card.utilisation(1));
    CHECK(card.idle_for(1) == 50);
    CHECK(card.sums(1, 3).card_utilisation().value() == Approx(40.5));
}

TEST_CASE("each second of a card counts once, however many jobs share it") {
    SharedCard card;
    card.seat(1, 1.0 / 24);
    card.read(501, 100, {});
    card.seat(24, 1.0 / 24);
    card.read(500, 10, {});
    CHECK(card.sums(1, 24).card_utilisation().value() == Approx(55).margin(0.1));
}

TEST_CASE("a GPU has changed hands from the moment that a hook says so") {
    const Record first = start_record(1, "gpu01", k_t0, {0, 1});
    const Record other = start_record(2, "gpu01", k_t0, {2});
    const Record next = start_record(3, "gpu01", k_t0 + 9, {1, 3});
    Record end = end_record(first, k_t0 + 8);
    end.gpus.clear();
    const auto changed = [&](const std::vector<Record>& now, const std::vector<Record>& observed) {
        std::string indices;
        for (int index = 0; index < 4; ++index) {
            indices += has_changed_hands(index, {first, other}, now, observed) ? std::to_string(index) : "";
        }
        return indices;
    };
    CHECK(changed({first, other}, {other}).empty());
    CHECK(changed({first, other}, {end}) == "01");
    CHECK(changed({first, other}, {next}) == "13");
    CHECK(changed({other, next}, {}) == "013");
    CHECK(changed({start_record(1, "gpu01", k_t0 + 9, {0}), other}, {}) == "01");
}

}  // namespace gpu_report::test

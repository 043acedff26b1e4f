#include "reporter/sampler/job_meter.h"

#include <algorithm>

#include "reporter/model/idle_rule.h"

namespace gpu_report {

// The counter sees what happens between two readings. It starts again when the driver is loaded anew.
std::optional<double> mean_watts(const DriverReading& before, const DriverReading& now) {
    constexpr double k_most_watts_a_card = 3000;
    const double seconds = now.clock - before.clock;
    if (before.energy_joules && now.energy_joules && seconds > 0.5) {
        if (const double watts = (*now.energy_joules - *before.energy_joules) / seconds;
            watts > 0 && watts < k_most_watts_a_card) {
            return watts;
        }
    }
    const auto watts = now.reading.power_watts ? now.reading.power_watts
                       : now.energy_joules     ? before.reading.power_watts
                                               : std::nullopt;
    return watts < k_most_watts_a_card ? watts : std::nullopt;
}

namespace {

bool holds_gpu(const Record& record, int index) {
    return std::ranges::count(record.gpus, index, &HeldGpu::index) > 0;
}

}  // namespace

bool has_changed_hands(int index, const std::vector<Record>& before, const std::vector<Record>& now,
                       const std::vector<Record>& observed) {
    const auto is_among = [](const Record& start, const std::vector<Record>& starts) {
        return std::ranges::count(starts, start.id, &Record::id) > 0;
    };
    const auto has_left = [&](const Record& start) {
        const auto is_its_end = [&](const Record& note) {
            return note.kind == RecordKind::end && note.job.id == start.job.id;
        };
        return holds_gpu(start, index) &&
               (!is_among(start, now) || std::ranges::any_of(observed, is_its_end));
    };
    const auto has_come = [&](const Record& record) {
        return holds_gpu(record, index) && !is_among(record, before);
    };
    return std::ranges::any_of(before, has_left) || std::ranges::any_of(now, has_come) ||
           std::ranges::any_of(observed, has_come);
}

std::vector<Record> JobMeter::set_jobs(const std::vector<Record>& starts) {
    std::vector<Record> finished;
    std::erase_if(m_tenants, [&](const auto& entry) {
        const bool has_left = std::ranges::count(starts, entry.first, &Record::id) == 0;
        if (auto record = has_left && entry.second.series ? entry.second.series->so_far() : std::nullopt) {
            finished.push_back(std::move(*record));
        }
        return has_left;
    });
    for (const Record& start : starts) {
        m_tenants.try_emplace(start.id, Tenant{start, {}, {start.job.id, start.node}});
    }
    return finished;
}

// Work that the driver puts down to the job is its own. That it did none needs proof.
std::optional<double> JobMeter::utilisation_among_others(JobId job, double share,
                                                         const Latest& latest) const {
    const auto would_be_idle = [&](double percent_of_card) {
        return is_idle(use_of_share(percent_of_card, share), m_rules.idle_below_percent);
    };
    std::optional<double> own;
    std::optional<double> of_no_job;
    double of_jobs = 0;
    for (const auto& [id, part] : latest.read.by_job.value_or(std::map<JobId, Reading>{})) {
        if (std::ranges::count(latest.jobs, id) == 0) {
            of_no_job = std::max(of_no_job, part.utilisation);
        } else {
            of_jobs += part.utilisation.value_or(0);
            own = id == job ? part.utilisation : own;
        }
    }
    // What the driver rounds down to 0 can be all of a small share.
    const bool may_hide_work = of_no_job > 0 || ((own == 0.0 || of_no_job) && !would_be_idle(1));
    if (!would_be_idle(own.value_or(0)) || (latest.read.shows_all_work && of_jobs > 0 && !may_hide_work)) {
        return use_of_share(own.value_or(0), share);
    }
    const double of_card = latest.read.reading.utilisation.value();
    return would_be_idle(of_card) ? std::optional(use_of_share(of_card, share)) : std::nullopt;
}

// The ledger shares the card's energy out.
MeasureSeries::JobReading JobMeter::reading_for(JobId job, const HeldGpu& gpu, const Latest& latest) const {
    const Reading& card = latest.read.reading;
    const bool is_alone = latest.jobs.size() == 1;
    if (is_alone && gpu.share == 1.0) {
        return {card};
    }
    MeasureSeries::JobReading read{card, card.utilisation, latest.jobs.size()};
    read.own.utilisation.reset();
    if (card.utilisation && gpu.share) {
        read.own.utilisation = is_alone ? use_of_share(*card.utilisation, *gpu.share)
                                        : utilisation_among_others(job, *gpu.share, latest);
    }
    if (!is_alone) {
        const auto& by_job = latest.read.by_job;
        read.own.memory_used_mib =
            by_job && by_job->contains(job) ? by_job->at(job).memory_used_mib : std::nullopt;
    }
    return read;
}

std::vector<Record> JobMeter::add(const std::vector<DriverReading>& round, Time now) {
    for (DriverReading read : round) {
        Latest& latest = m_latest[read.index];
        read.reading.power_watts =
            mean_watts(now - latest.time <= m_rules.longest_gap ? latest.read : DriverReading{}, read);
        latest = {std::move(read), now, {}};
        for (const auto& [id, tenant] : m_tenants) {
            if (holds_gpu(tenant.start, latest.read.index)) {
                latest.jobs.push_back(tenant.start.job.id);
            }
        }
    }
    std::vector<Record> finished;
    for (auto& [id, tenant] : m_tenants) {
        MeasureSeries::Readings readings;
        for (const HeldGpu& gpu : tenant.start.gpus) {
            if (std::ranges::count(round, gpu.index, &DriverReading::index) > 0) {
                readings[gpu.index] = reading_for(tenant.start.job.id, gpu, m_latest.at(gpu.index));
            }
        }
        if (!tenant.series && !readings.empty()) {
            tenant.series.emplace(tenant.start.job, tenant.start.node, RecordSource::sampler, now);
        } else if (auto day = tenant.series ? tenant.series->add(now, readings, m_rules) : std::nullopt) {
            finished.push_back(std::move(*day));
        }
        if (tenant.series) {
            tenant.series->set_host(tenant.cgroup.read(now));
        }
    }
    return finished;
}

std::vector<Record> JobMeter::unfinished() const {
    std::vector<Record> records;
    for (const auto& [id, tenant] : m_tenants) {
        if (auto record = tenant.series ? tenant.series->so_far() : std::nullopt) {
            records.push_back(std::move(*record));
        }
    }
    return records;
}

std::vector<LiveReadings::Entry> JobMeter::readings(Time since) const {
    std::vector<LiveReadings::Entry> entries;
    for (const auto& [index, latest] : m_latest) {
        const auto holds_it = [&, own = index](const auto& tenant) {
            return holds_gpu(tenant.second.start, own);
        };
        if (latest.time >= since && latest.read.problem.empty() && std::ranges::any_of(m_tenants, holds_it)) {
            entries.push_back({index, latest.jobs, latest.read.reading});
        }
    }
    return entries;
}

}  // namespace gpu_report

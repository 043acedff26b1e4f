#pragma once

#include <utility>

#include "reporter/ledger/writers/ledger_writer.h"
#include "reporter/util/background_work.h"
#include "spank/record/hostlist.h"

namespace gpu_report {

// Passes any number of records to a writer in bounded memory, comparing them with the ledger as it was.
class Batcher {
public:
    Batcher(LedgerWriter& writer, RecordStore& store) : m_writer(writer), m_store(store) {}

    // For what Slurm says of its nodes now, which the ledger may not have yet.
    void add_nodes(std::vector<Record> nodes) {
        std::ranges::move(m_store.records_of(0), std::back_inserter(nodes));
        m_site.emplace(std::move(nodes));
    }

    void add(Record&& record) {
        fill_in_type(record);
        // The rows of one job stay together.
        if (m_batch.size() >= k_batch_size &&
            (record.job.id != m_batch.back().job.id || m_batch.size() >= 4 * k_batch_size)) {
            hand_over();
        }
        m_batch.reserve(k_batch_size + k_batch_size / 8);
        m_batch.push_back(std::move(record));
    }

    const RecordCounts& flush() {
        m_writing.wait();
        m_writer.add_new_records(std::exchange(m_batch, {}), m_store, m_total);
        return m_total;
    }

private:
    static constexpr size_t k_batch_size = 10'000;

    void hand_over() {
        m_writing.start([this, batch = std::exchange(m_batch, {})]() mutable {
            m_writer.add_new_records(std::move(batch), m_store, m_total);
        });
    }

    // sacct names a type only if AccountingStorageTRES lists it.
    void fill_in_type(Record& record) {
        std::vector<GpuAmount>& gpus = record.slurm.value().gpus;
        if (gpus.size() == 1 && gpus.front().type.empty()) {
            const Site& site = m_site ? *m_site : m_site.emplace(m_store.records_of(0));
            gpus.front().type = site.only_type_on(record.job.cluster, hosts_in(record.slurm.value().nodes));
        }
    }

    LedgerWriter& m_writer;
    RecordStore& m_store;
    std::vector<Record> m_batch;
    RecordCounts m_total;
    std::optional<Site> m_site;
    BackgroundWork m_writing;
};

}  // namespace gpu_report

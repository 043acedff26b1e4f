// The closed bills, in STATE/bills.
#pragma once

#include <string>
#include <vector>

#include "reporter/model/bill.h"
#include "spank/base/file.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// In order of time. Throws SourceError if one cannot be read, because later bills depend on it.
std::vector<Bill> read_closed_bills(const std::string& state_dir);

// Write access to that directory, for one process at a time.
class BillDirectory {
public:
    explicit BillDirectory(const std::string& state_dir);

    void add(const Bill& bill) const;
    // The keys of the mails about budgets that have been sent.
    std::vector<std::string> mails_sent() const;
    void save_mails_sent(const std::vector<std::string>& keys) const;

private:
    void write(const std::string& name, const Json& content) const;

    StateDirectory m_directory;
    Fd m_lock;
};

}  // namespace gpu_report

// The closed bills, in STATE/bills.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "reporter/model/bill_basis.h"
#include "spank/base/file.h"
#include "spank/record/state_directory.h"

namespace gpu_report {

// In order of time. Throws SourceError if one cannot be read, because later bills depend on it.
std::vector<ClosedPeriod> read_closed_periods(const std::string& state_dir);
// The same, but only the last is sure to have its statements. All have them if one has no basis, which stands
// for those.
std::vector<ClosedPeriod> list_closed_periods(const std::string& state_dir);

// The prices and credits that the closed periods were billed by, in order of time. Throws likewise.
std::vector<PriceList> read_closed_prices(const std::string& state_dir);

// Write access to that directory, for one process at a time.
class BillDirectory {
public:
    explicit BillDirectory(const std::string& state_dir);

    // The first basis is the bill's own. Nothing counts until the bill itself is written, which is last.
    void add(const Bill& bill, const std::vector<NewBasis>& bases) const;

    // Each returns whether it changed its argument. A basis comes without its jobs.
    struct Editor {
        std::function<bool(Bill&)> bill;
        std::function<bool(BillBasis&)> basis;
        std::function<bool(PriceList&)> prices;
    };
    void edit(const Editor& editor) const;

    // The keys of the mails about budgets that have been sent.
    std::vector<std::string> mails_sent() const;
    void save_mails_sent(const std::vector<std::string>& keys) const;

private:
    void save_prices(const std::vector<PriceList>& lists) const;

    std::string m_state_dir;
    StateDirectory m_directory;
    Fd m_lock;
};

}  // namespace gpu_report

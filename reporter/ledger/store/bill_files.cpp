#include "reporter/ledger/store/bill_files.h"

#include <fmt/format.h>
#include <cerrno>
#include <cstring>

#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_largest_bill = 1 << 30;
constexpr const char* k_mails_file = "mailed.json";

}  // namespace

std::vector<Bill> read_closed_bills(const std::string& state_dir) {
    std::vector<Bill> bills;
    for (const std::string& name : names_in_directory(state_dir + "/bills")) {
        if (!is_digit(name.front()) || !name.ends_with(".json")) {
            continue;
        }
        const std::string path = fmt::format("{}/bills/{}", state_dir, name);
        const auto text = read_file(path, k_largest_bill);
        auto bill = text ? parse_bill(*text)
                         : throw SourceError(
                               fmt::format("cannot read the closed bill {}: {}", path, std::strerror(errno)));
        if (!bill || bill->closed.empty() || (!bills.empty() && bill->first_day <= bills.back().last_day)) {
            throw SourceError("the closed bill " + path +
                              " is damaged or a copy; restore it from a backup, or move the copy away");
        }
        bills.push_back(std::move(*bill));
    }
    return bills;
}

BillDirectory::BillDirectory(const std::string& state_dir)
    : m_directory(StateDirectory(state_dir).enter("bills")), m_lock(m_directory.open_lock("lock")) {
    lock_file(m_lock.get(), true);
}

void BillDirectory::write(const std::string& name, const Json& content) const {
    AtomicFile file = m_directory.new_file(m_directory.path() + "/" + name);
    file.write(content.print() + "\n");
    file.commit(name);
}

void BillDirectory::add(const Bill& bill) const {
    write(bill.first_day + "_" + bill.last_day + ".json", bill_json(bill));
}

std::vector<std::string> BillDirectory::mails_sent() const {
    const auto text = read_file(m_directory.fd(), k_mails_file, k_largest_bill);
    if (!text && errno == ENOENT) {
        return {};
    }
    const JsonTree file = parse_json(text.value_or(""));
    if (number_in(file.get(), "v") != 1) {
        throw SourceError("cannot read " + m_directory.path() + "/" + k_mails_file +
                          "; delete it, and the holders of budgets are mailed again");
    }
    return texts_in(file.get(), "sent");
}

void BillDirectory::save_mails_sent(const std::vector<std::string>& keys) const {
    write(k_mails_file, Json::object().set("v", 1).set("sent", keys));
}

}  // namespace gpu_report

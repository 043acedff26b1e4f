#include "reporter/ledger/store/bill_files.h"

#include <fmt/format.h>
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "reporter/ledger/store/basis_text.h"
#include "reporter/util/compression.h"
#include "reporter/util/error.h"
#include "reporter/util/file_system.h"
#include "spank/base/text.h"

namespace gpu_report {
namespace {

constexpr size_t k_largest_bill = 1 << 30;
constexpr const char* k_mails_file = "mailed.json";
constexpr const char* k_prices_file = "prices.json";
constexpr const char* k_basis_directory = "basis";
constexpr int k_basis_compression = 3;

// PERIOD.CLOSED_WITH.FINGERPRINT.zst, where the periods go by their first days.
struct BasisName {
    std::string period;
    std::string closed_with;
    uint64_t fingerprint = 0;

    std::string text() const { return fmt::format("{}.{}.{}.zst", period, closed_with, fingerprint); }
};

std::vector<BasisName> basis_names(const std::string& state_dir) {
    std::vector<BasisName> names;
    for (const std::string& name : names_in_directory(state_dir + "/bills/" + k_basis_directory)) {
        const auto parts = split(name, ".");
        if (const auto fingerprint =
                parts.size() == 4 && parts[3] == "zst" ? parse_number<uint64_t>(parts[2]) : std::nullopt) {
            names.push_back({std::string(parts[0]), std::string(parts[1]), *fingerprint});
        }
    }
    return names;
}

std::string basis_path(const std::string& state_dir, const BasisName& name) {
    return fmt::format("{}/bills/{}/{}", state_dir, k_basis_directory, name.text());
}

std::string file_name_of(const Bill& bill) {
    return bill.first_day + "_" + bill.last_day + ".json";
}

bool is_name_of_bill(const std::string& name) {
    return is_digit(name.front()) && name.ends_with(".json");
}

[[noreturn]] void refuse_damaged(const std::string& path) {
    throw SourceError("bill_file_damaged"_msg(path));
}

std::string read_basis_text(const std::string& path) {
    const Fd file = open_regular_file(path);
    if (!file) {
        throw SourceError("cannot_read"_msg(path, std::strerror(errno)));
    }
    std::string text;
    try {
        read_decompressed(file.get(), path, [&](std::string_view piece, uint64_t) { text += piece; });
    } catch (const DecompressionError&) {
        refuse_damaged(path);
    }
    return text;
}

BillBasis basis_in(std::string_view text, const std::string& path) {
    auto basis = parse_basis(text);
    if (!basis) {
        refuse_damaged(path);
    }
    return std::move(*basis);
}

Bill read_whole_bill(const std::string& path) {
    const auto text = read_file(path, k_largest_bill);
    auto bill = text ? parse_bill(*text)
                     : throw SourceError("cannot_read_closed_bill"_msg(path, std::strerror(errno)));
    return bill ? std::move(*bill) : throw SourceError("closed_bill_damaged_or_copy"_msg(path));
}

// A bill's period comes first in its file, before megabytes of statements.
ClosedPeriod read_beginning_of_bill(const std::string& path) {
    std::string text(4096, '\0');
    const Fd file = open_regular_file(path);
    text.resize(file ? read_at(file.get(), text.data(), text.size(), 0, path) : 0);
    auto head = parse_bill(text.substr(0, text.find(R"(,"over":)")) + R"(,"total":0})");
    return head ? ClosedPeriod{std::move(*head), {}, {}, [path] { return read_whole_bill(path); }}
                : ClosedPeriod{read_whole_bill(path)};
}

void make_whole(ClosedPeriod& period) {
    if (period.read_whole_bill) {
        period.bill = std::exchange(period.read_whole_bill, nullptr)();
    }
}

}  // namespace

std::vector<ClosedPeriod> read_closed_periods(const std::string& state_dir) {
    std::vector<ClosedPeriod> periods = list_closed_periods(state_dir);
    std::ranges::for_each(periods, make_whole);
    return periods;
}

std::vector<ClosedPeriod> list_closed_periods(const std::string& state_dir) {
    std::vector<ClosedPeriod> periods;
    for (const std::string& name : names_in_directory(state_dir + "/bills")) {
        if (!is_name_of_bill(name)) {
            continue;
        }
        const std::string path = fmt::format("{}/bills/{}", state_dir, name);
        ClosedPeriod period = read_beginning_of_bill(path);
        if (period.bill.closed.empty() ||
            (!periods.empty() && period.bill.first_day <= periods.back().bill.last_day)) {
            throw SourceError("closed_bill_damaged_or_copy"_msg(path));
        }
        periods.push_back(std::move(period));
    }
    const auto starting = [&](const std::string& day) {
        return std::ranges::find_if(periods,
                                    [&](const ClosedPeriod& period) { return period.bill.first_day == day; });
    };
    // The names ascend, so a period ends up with its latest basis.
    for (const BasisName& name : periods.empty() ? std::vector<BasisName>{} : basis_names(state_dir)) {
        if (const auto period = starting(name.period);
            period != periods.end() && starting(name.closed_with) != periods.end()) {
            period->fingerprint = name.fingerprint;
            period->read_basis = [path = basis_path(state_dir, name)] {
                return basis_in(read_basis_text(path), path);
            };
        }
    }
    const bool all_have_a_basis = std::ranges::all_of(
        periods, [](const ClosedPeriod& period) { return period.fingerprint.has_value(); });
    std::for_each(all_have_a_basis && !periods.empty() ? periods.end() - 1 : periods.begin(), periods.end(),
                  make_whole);
    return periods;
}

std::vector<PriceList> read_closed_prices(const std::string& state_dir) {
    const std::string path = fmt::format("{}/bills/{}", state_dir, k_prices_file);
    const auto text = read_file(path, k_largest_bill);
    if (!text) {
        return errno == ENOENT ? std::vector<PriceList>{}
                               : throw SourceError("cannot_read"_msg(path, std::strerror(errno)));
    }
    const JsonTree file = parse_json(*text);
    if (number_in(file.get(), "v") != 1) {
        refuse_damaged(path);
    }
    const std::vector<std::string> names = names_in_directory(state_dir + "/bills");
    std::vector<PriceList> lists;
    for (const cJSON* item : items_in(file.get(), "periods")) {
        if (PriceList list = prices_in(item); std::ranges::binary_search(names, list.bill_file)) {
            lists.push_back(std::move(list));
        }
    }
    return lists;
}

BillDirectory::BillDirectory(const std::string& state_dir)
    : m_state_dir(state_dir),
      m_directory(StateDirectory(state_dir).enter("bills")),
      m_lock(m_directory.open_lock("lock")) {
    lock_file(m_lock.get(), true);
}

void BillDirectory::save_prices(const std::vector<PriceList>& lists) const {
    Json periods = Json::array();
    std::ranges::for_each(lists, [&](const PriceList& list) { periods.add(prices_json(list)); });
    m_directory.replace_file(k_prices_file,
                             Json::object().set("v", 1).set("periods", periods).print() + "\n");
}

void BillDirectory::add(const Bill& bill, const std::vector<NewBasis>& bases) const {
    const StateDirectory directory = m_directory.enter(k_basis_directory);
    // A closing that was killed, or a bill that was moved away, may have left some.
    for (const BasisName& name : basis_names(m_state_dir)) {
        if ((name.closed_with == bill.first_day || name.period == bill.first_day) &&
            !remove_file(directory.fd(), name.text())) {
            throw_errno("remove", basis_path(m_state_dir, name));
        }
    }
    for (const auto& [first_day, fingerprint, basis] : bases) {
        directory.replace_file(BasisName{first_day, bill.first_day, fingerprint}.text(),
                               compress_zstd(basis_text(basis), k_basis_compression));
    }
    std::vector<PriceList> lists = read_closed_prices(m_state_dir);
    lists.emplace_back(bases.at(0).basis.prices).bill_file = file_name_of(bill);
    std::ranges::sort(lists, {}, &PriceList::bill_file);
    save_prices(lists);
    m_directory.replace_file(file_name_of(bill), stored_bill_json(bill).print() + "\n");
}

void BillDirectory::edit(const Editor& editor) const {
    for (const BasisName& name : basis_names(m_state_dir)) {
        const std::string path = basis_path(m_state_dir, name);
        std::string text = read_basis_text(path);
        const size_t head_size = std::min(text.find('\n'), text.size());
        if (BillBasis basis = basis_in(std::string_view(text).substr(0, head_size), path);
            editor.basis(basis)) {
            m_directory.enter(k_basis_directory)
                .replace_file(name.text(), compress_zstd(text.replace(0, head_size, basis_head(basis)),
                                                         k_basis_compression));
        }
    }
    if (std::vector<PriceList> lists = read_closed_prices(m_state_dir);
        std::ranges::count_if(lists, editor.prices) > 0) {
        save_prices(lists);
    }
    for (ClosedPeriod& period : read_closed_periods(m_state_dir)) {
        if (editor.bill(period.bill)) {
            m_directory.replace_file(file_name_of(period.bill), stored_bill_json(period.bill).print() + "\n");
        }
    }
}

std::vector<std::string> BillDirectory::mails_sent() const {
    const auto text = read_file(m_directory.fd(), k_mails_file, k_largest_bill);
    if (!text && errno == ENOENT) {
        return {};
    }
    const JsonTree file = parse_json(text.value_or(""));
    if (number_in(file.get(), "v") != 1) {
        throw SourceError("cannot_read_budget_mails"_msg(m_directory.path() + "/" + k_mails_file));
    }
    return texts_in(file.get(), "sent");
}

void BillDirectory::save_mails_sent(const std::vector<std::string>& keys) const {
    m_directory.replace_file(k_mails_file, Json::object().set("v", 1).set("sent", keys).print() + "\n");
}

}  // namespace gpu_report

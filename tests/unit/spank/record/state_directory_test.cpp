#include "spank/record/state_directory.h"

#include <sys/file.h>

#include <filesystem>

#include "spank/spool/spool.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {

TEST_CASE("a ledger file that a backup shares goes on as a copy, and the backup stays as it was") {
    const std::string record = R"({"v":1,"kind":"start"})";
    const std::string before =
        GENERATE_COPY(as<std::string>{}, "", "\n" + record + "\n", "\n{\"v\n" + record,
                      std::string(9, '\0') + "\n" + record, record + std::string(3 << 20, '\n'));
    const TemporaryDirectory directory;
    const std::string file = directory.write("ledger/c/2026-03/a.jsonl", before);
    std::filesystem::permissions(file, std::filesystem::perms(0600));
    std::filesystem::create_hard_link(file, directory.path("backup"));
    append_to_ledger(StateDirectory(directory.path()), "c", "a", "more\n", k_t0);
    CHECK((read_file(file) == before + "\nmore\n"));
    CHECK((read_file(directory.path("backup")) == before));
    CHECK(std::filesystem::status(file).permissions() == std::filesystem::perms(0600));
}

TEST_CASE("opening the state directory leaves closed its secrets, its locks and what a link leads to") {
    const TemporaryDirectory directory;
    const TemporaryDirectory elsewhere;
    const auto is_open = [](const std::string& path) {
        return is_open_to_others(static_cast<mode_t>(std::filesystem::status(path).permissions()));
    };
    StateDirectory state(directory.path());
    state.set_mode(0700);
    const StateDirectory bills = state.enter("bills");
    bills.new_file("plain").commit("plain");
    bills.new_file("secret", {}, 0600).commit("secret");
    bills.open_lock("lock");
    std::filesystem::permissions(elsewhere.write("key", "x"), std::filesystem::perms(0600));
    std::filesystem::create_symlink(elsewhere.path("key"), directory.path("link"));

    state.set_mode(0755);
    CHECK((is_open(directory.path("bills")) && is_open(directory.path("bills/plain"))));
    CHECK(!is_open(directory.path("bills/secret")));
    CHECK(!is_open(directory.path("bills/lock")));
    CHECK(!is_open(elsewhere.path("key")));
}

TEST_CASE("a backup made with hard links lets no one past a lock") {
    const TemporaryDirectory directory;
    const StateDirectory state(directory.path());
    const Fd held = state.open_lock("lock");
    REQUIRE(flock(held.get(), LOCK_EX) == 0);
    std::filesystem::create_hard_link(directory.path("lock"), directory.path("lock.backup"));
    CHECK(flock(state.open_lock("lock").get(), LOCK_EX | LOCK_NB) != 0);

    const spank::Spool spool(directory.path("spool"));
    Fd worker = spool.try_worker_lock();
    std::filesystem::create_hard_link(directory.path("spool/worker.pid"), directory.path("pid.backup"));
    CHECK(!spool.try_worker_lock());
    worker.close();
    directory.write("pid.backup", "kept");
    CHECK(spool.try_worker_lock());
    CHECK(read_file(directory.path("pid.backup")) == "kept");
}

}  // namespace gpu_report::test

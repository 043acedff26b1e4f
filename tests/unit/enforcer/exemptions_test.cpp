#include "reporter/enforcer/exemptions.h"

#include "reporter/config/settings.h"
#include "reporter/util/error.h"
#include "tests/unit/helpers.h"

namespace gpu_report::test {
namespace {

class WrittenSlurm : public SlurmClient {
public:
    std::map<std::string, std::string> answers{
        {"accounts",
         "|root|\nroot|root|\n|teaching|root\n|maths|teaching\n|course101|maths\nann|course101|\n|lab|"
         "root\n"},
        {"qos", "normal\ndebug\n"},
        {"partitions", "PartitionName=gpu State=UP\nPartitionName=Short State=UP\n"},
        {"reservations", "ReservationName=course StartTime=1 EndTime=2\n"}};

    std::vector<CommandResult> run(const std::vector<SlurmRequest>& requests) override {
        std::vector<CommandResult> results;
        for (const SlurmRequest& request : requests) {
            if (!answers.contains(request.name)) {
                throw SourceError(verbatim("it is down"));
            }
            results.emplace_back().output = answers.at(request.name);
        }
        return results;
    }
};

struct ExemptingSite {
    WrittenSlurm slurm;
    SlurmConfig config;
    Job job;

    ExemptingSite() {
        config.has_database = true;
        job.info.user = "root";
        job.info.account = "course101";
        job.info.partition = "Short";
        job.info.qos = "debug";
    }

    // Each text is the [waste] of a config file.
    Exemptions under(std::initializer_list<std::string> files) {
        Settings settings;
        for (const std::string& text : files) {
            apply_config(parse_ini("[waste]\n" + text, "x.conf"), settings);
        }
        return {settings.waste, slurm, config, {job}};
    }
};

}  // namespace

TEST_CASE("an exemption covers what it names, in any letter case, and the accounts below") {
    ExemptingSite site;
    const auto covers = [&](std::initializer_list<std::string> files) {
        const Exemptions exemptions = site.under(files);
        CHECK(exemptions.problems().empty());
        return exemptions.cover(site.job);
    };
    for (const char* rule :
         {"exempt_accounts = course101", "exempt_accounts = maths", "exempt_accounts = lab, Teaching",
          "exempt_accounts = *", "exempt_partitions = short", "exempt_partitions = *", "exempt_qos = DEBUG",
          "exempt_qos = *", "exempt_users = root", "exempt_users = 0", "exempt_users = @root",
          "exempt_users = *",
          "exempt_users = nobody\nexempt_users = root\nexempt_users = daemon\nexempt_users ="}) {
        INFO(rule);
        CHECK(covers({rule}));
        CHECK(covers(
            {rule,
             "exempt_accounts = lab\nexempt_partitions = gpu\nexempt_qos = normal\nexempt_users = bin"}));
    }
    CHECK(!covers(
        {"exempt_accounts = lab\nexempt_partitions = gpu\nexempt_qos = normal\nexempt_users = bin, @bin"}));
    CHECK(!covers({"exempt_reservations = *, course"}));
    site.job.reservation = "course";
    CHECK((covers({"exempt_reservations = *"}) && covers({"exempt_reservations = Course"})));
    site.job.info.account = "teaching";
    CHECK(!covers({"exempt_accounts = course101"}));
    site.job.info.user = "known-only-on-the-nodes";
    CHECK((covers({"exempt_users = @bin"}) && !covers({"exempt_users = bin"})));
}

TEST_CASE("a name that does not exist, or cannot be checked, is a problem") {
    ExemptingSite site;
    for (const std::string key : {"users", "accounts", "partitions", "qos", "reservations"}) {
        const auto problems = site.under({"exempt_" + key + " = nosuch, *, cour*, @nosuch"}).problems();
        REQUIRE(problems.size() == 3);
        CHECK((problems[0].english().starts_with("exempt_" + key) &&
               problems[0].english().ends_with("'nosuch'")));
    }
    CHECK(
        site.under({"exempt_partitions = gpus"}).problems().at(0).english().ends_with("Did you mean 'gpu'?"));

    site.slurm.answers.clear();
    for (const std::string rule :
         {"accounts = lab", "partitions = gpu", "qos = debug", "reservations = course"}) {
        CHECK(site.under({"exempt_" + rule})
                  .problems()
                  .at(0)
                  .english()
                  .ends_with("cannot be checked: it is down"));
    }
    CHECK(site.under({"exempt_accounts = lab"}).cover(site.job));

    site.config.has_database = false;
    CHECK(site.under({"exempt_accounts = course101"}).problems().empty());
    CHECK(site.under({"exempt_accounts = teaching"}).problems().size() == 1);
}

}  // namespace gpu_report::test

#include "reporter/sampler/sampler.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "reporter/config/slurm_files.h"
#include "reporter/sampler/job_meter.h"
#include "reporter/sampler/metrics_server.h"
#include "reporter/sampler/publisher.h"
#include "reporter/util/display_text.h"
#include "reporter/util/log.h"
#include "reporter/util/problem_log.h"
#include "reporter/util/stop_signals.h"
#include "spank/node/driver.h"

namespace gpu_report {
namespace {

using namespace std::chrono_literals;

constexpr auto k_tick = 1s;
// A GPU on which a call hung is left alone for this long, so that the others can be read.
constexpr Seconds k_rest_after_hang = 10 * k_minute;
constexpr Seconds k_readings_a_publication = 3;
constexpr Seconds k_longest_silence = 5 * k_minute;
constexpr Seconds k_checkpoint_every = k_minute;

spank::Options plugin_options() {
    const std::string line = plugin_line();
    const auto words = split_words(line);
    std::vector<std::string> told_by_the_plugin;
    spank::Options options = words.size() > 2
                                 ? spank::parse_options({words.begin() + 2, words.end()}, told_by_the_plugin)
                                 : spank::Options{};
    if (options.state_dir.empty()) {
        throw InputError(slurm_conf_path().empty() ? "sampler_finds_no_plugstack"_msg
                                                   : "sampler_finds_no_plugin_line"_msg(plugstack_path()));
    }
    return options;
}

class Sampler {
public:
    Sampler(const Settings& settings, std::string node, const spank::Options& options)
        : m_every(settings.sample_every),
          m_node(std::move(node)),
          m_spool(options.spool_dir),
          m_lock(m_spool.try_lock("sampler+" + file_name_for(m_node) + ".lock")),
          m_checkpoints(m_spool.measuring()),
          m_meter({settings.idle_below_percent, 3 * m_every + 5, zone_of_site(settings)}),
          m_publisher(m_spool, options, local_cluster_name(), m_node) {
        if (!m_lock) {
            throw InputError("sampler_already_running"_msg(m_node));
        }
        try {
            if (!settings.sample_listen.empty()) {
                m_metrics.emplace(settings.sample_listen);
            }
        } catch (const SourceError& error) {
            log_warning("prometheus_gets_no_readings"_msg(message_of(error)));
        }
        for (const std::string& name : own_names(m_checkpoints)) {
            if (const auto record = m_checkpoints.get(name)) {
                m_unsaved.push_back(*record);
            }
        }
    }

    void tick() {
        // A full disk must not stop the readings, nor a failed reading the deliveries.
        Message problem;
        for (const auto step : {&Sampler::take_readings, &Sampler::follow_jobs, &Sampler::look_after_driver,
                                &Sampler::save, &Sampler::publish}) {
            try {
                (this->*step)();
            } catch (const std::runtime_error& error) {
                problem = message_of(error);
            }
        }
        m_problems.note(!problem.empty()                 ? problem
                        : !m_publisher.problem().empty() ? m_publisher.problem()
                                                         : m_state.problem);
        // It is no fault, and is the same for each job.
        if (const Message& why = m_state.why_no_utilisation; !why.empty() && m_noted.insert(why).second) {
            log_note(why);
        }
    }

    // What cannot be delivered in a moment waits in the spool.
    void finish() {
        take_readings();
        m_driver.reset();
        keep(m_meter.set_jobs({}));
        save();
        m_state = {};
        m_publisher.carry_on(1s);
        m_publisher.publish(live_file_text({std::time(nullptr), {}, "sampler_stopped"_msg}, {}));
        m_publisher.carry_on(2s);
    }

private:
    std::vector<std::string> own_names(const spank::SpoolDir& directory) const {
        const std::string prefix = file_name_for(m_node) + "+";
        std::vector<std::string> names = directory.names();
        std::erase_if(names, [&](const std::string& name) { return !name.starts_with(prefix); });
        return names;
    }

    void keep(std::vector<Record> records) { std::ranges::move(records, std::back_inserter(m_unsaved)); }

    std::vector<Record> observed_here() const {
        std::vector<Record> records;
        for (const std::string& name : m_spool.observed().names()) {
            if (auto record = m_spool.observed().get(name); record && record->node == m_node) {
                records.push_back(std::move(*record));
            }
        }
        return records;
    }

    // A reading counts only if the spool shows afterwards that its GPU has the same jobs. A hook leaves its
    // note before the next job can start, and the worker removes that only once the start records are up to
    // date.
    void take_readings() {
        auto rounds = m_driver ? m_driver->take_rounds() : std::vector<std::vector<DriverReading>>{};
        if (rounds.empty()) {
            return;
        }
        const std::vector<Record> before = m_starts;
        const std::vector<Record> observed = observed_here();
        read_jobs();
        for (std::vector<DriverReading>& round : rounds) {
            // By the driver's clock, since this process may have been held up.
            const std::chrono::duration<double> age = std::chrono::steady_clock::now().time_since_epoch() -
                                                      std::chrono::duration<double>(round.back().clock);
            std::erase_if(round, [&](const DriverReading& read) {
                return has_changed_hands(read.index, before, m_starts, observed);
            });
            keep(m_meter.add(round, std::chrono::system_clock::to_time_t(
                                        std::chrono::system_clock::now() -
                                        std::chrono::ceil<std::chrono::milliseconds>(age))));
            const auto failed = std::ranges::find_if_not(round, &Message::empty, &DriverReading::problem);
            if (!m_resting_gpu) {
                m_state.hung_since.reset();
                m_state.problem = failed == round.end() ? Message() : failed->problem;
            }
            const auto partial =
                std::ranges::find_if_not(round, &Message::empty, &DriverReading::why_no_utilisation);
            m_state.why_no_utilisation = partial == round.end() ? Message() : partial->why_no_utilisation;
            m_has_news = m_has_news || m_rounds < 2;
            ++m_rounds;
            show_metrics();
        }
    }

    void follow_jobs() {
        if (own_names(m_spool.open()) != m_job_names) {
            read_jobs();
        }
    }

    void read_jobs() {
        const std::vector<std::string> names = own_names(m_spool.open());
        std::vector<Record> starts;
        for (const std::string& name : names) {
            if (auto start = m_spool.open().get(name); start && !start->gpus.empty()) {
                starts.push_back(std::move(*start));
            }
        }
        m_job_names = names;
        if (!std::ranges::equal(starts, m_starts, {}, &Record::id, &Record::id)) {
            keep(m_meter.set_jobs(starts));
            m_starts = std::move(starts);
            m_driver.reset();
            m_has_news = true;
            show_metrics();
        }
    }

    std::vector<WantedGpu> wanted_gpus() const {
        const spank::Layout layout = spank::Layout::read(slurm_conf_path(), m_node);
        std::vector<WantedGpu> wanted;
        for (const Record& start : m_starts) {
            for (const HeldGpu& gpu : start.gpus) {
                const auto known =
                    std::ranges::find(wanted, gpu.index, [](const WantedGpu& one) { return one.gpu.index; });
                if (known != wanted.end()) {
                    known->is_shared = true;
                } else if (gpu.index != m_resting_gpu) {
                    wanted.push_back({gpu, spank::device_name(layout.file_of(gpu.index)), layout.gpu_count(),
                                      false, start.job.id});
                }
            }
        }
        return wanted;
    }

    void note_hang(const DriverProcess& driver, Time now) {
        const WantedGpu* culprit = driver.gpu_being_read();
        m_state.hung_since = m_state.hung_since.value_or(now - driver.silence().count());
        m_state.hung_gpu =
            culprit != nullptr ? GpuName{{}, culprit->gpu.uuid, culprit->gpu.bus_id} : GpuName{};
        m_state.problem = "driver_call_hangs"_msg;
        m_resting_gpu = culprit != nullptr ? std::optional(culprit->gpu.index) : std::nullopt;
        m_rest_until = now + k_rest_after_hang;
        m_has_news = true;
    }

    // The process exists only while a job holds a GPU, and is replaced whenever a job leaves, so that it lets
    // go of that job's.
    void look_after_driver() {
        const Time now = std::time(nullptr);
        if (m_driver && m_driver->hangs()) {
            note_hang(*m_driver, now);
            m_driver.reset();
            show_metrics();
        } else if (m_driver && m_driver->has_ended()) {
            m_state.problem = "driver_process_crashed"_msg;
            m_driver.reset();
            m_next_start = now + 2 * m_every;
        } else if (m_resting_gpu && now >= m_rest_until) {
            m_resting_gpu.reset();
            m_driver.reset();
        }
        if (m_driver || now < m_next_start || (m_starts.empty() && m_state.problem.empty())) {
            return;
        }
        // One that is stuck in the kernel survives its killing, and keeps this lock.
        Fd lock = m_spool.try_lock("driver+" + file_name_for(m_node) + ".lock");
        if (lock && m_starts.empty() && now >= m_rest_until) {
            m_state = {};
            m_has_news = true;
        } else if (std::vector<WantedGpu> wanted =
                       lock && !m_starts.empty() ? wanted_gpus() : std::vector<WantedGpu>{};
                   !wanted.empty()) {
            m_driver.emplace(std::move(wanted), std::chrono::seconds(m_every), std::move(lock));
            m_rounds = 0;
        }
    }

    void save() {
        const bool had_unsaved = !m_unsaved.empty();
        for (; !m_unsaved.empty(); m_unsaved.pop_back()) {
            m_spool.ready().put(spank::observed_name(m_unsaved.back()), m_unsaved.back(),
                                Durability::on_disk);
            m_has_news = true;
        }
        const Time now = std::time(nullptr);
        if (!had_unsaved && std::abs(now - m_checkpointed) < k_checkpoint_every) {
            return;
        }
        m_checkpointed = now;
        std::vector<std::string> outdated = own_names(m_checkpoints);
        for (const Record& record : m_meter.unfinished()) {
            m_checkpoints.put(spank::open_name(m_node, record.job.id), record, Durability::on_disk);
            std::erase(outdated, spank::open_name(m_node, record.job.id));
        }
        std::ranges::for_each(outdated, [&](const std::string& name) { m_checkpoints.remove(name); });
    }

    const LiveReadings& present_state() {
        m_state.time = std::time(nullptr);
        m_state.gpus = m_meter.readings(m_state.time - 3 * m_every - 1);
        return m_state;
    }

    void show_metrics() {
        if (const Message failure = m_metrics ? m_metrics->failure() : Message(); !failure.empty()) {
            log_warning("prometheus_gets_no_readings"_msg(failure));
            m_metrics.reset();
        }
        std::vector<HeldGpu> gpus;
        std::ranges::for_each(
            m_starts, [&](const Record& start) { std::ranges::copy(start.gpus, std::back_inserter(gpus)); });
        if (m_metrics) {
            m_metrics->show(m_node, present_state(), gpus);
        }
    }

    void publish() {
        m_publisher.carry_on();
        const bool is_quiet = m_starts.empty() && m_publisher.problem().empty() && m_state.problem.empty();
        const Seconds pause = is_quiet ? k_longest_silence : k_readings_a_publication * m_every;
        const Time now = std::time(nullptr);
        if ((m_has_news || std::abs(now - m_published) >= pause) &&
            m_publisher.publish(live_file_text(present_state(), m_meter.unfinished()))) {
            m_published = now;
            m_has_news = false;
            show_metrics();
        }
    }

    Seconds m_every;
    std::string m_node;
    spank::Spool m_spool;
    Fd m_lock;
    spank::SpoolDir m_checkpoints;
    JobMeter m_meter;
    Publisher m_publisher;
    std::optional<MetricsServer> m_metrics;
    ProblemLog m_problems{"sampling"_msg};
    std::set<Message> m_noted;

    std::vector<std::string> m_job_names;
    std::vector<Record> m_starts;

    std::optional<DriverProcess> m_driver;
    int64_t m_rounds = 0;
    Time m_next_start = 0;
    std::optional<int> m_resting_gpu;
    Time m_rest_until = 0;

    LiveReadings m_state;
    std::vector<Record> m_unsaved;
    bool m_has_news = true;
    Time m_published = 0;
    Time m_checkpointed = 0;
};

}  // namespace

void run_sampler(const Settings& settings, const std::string& node) {
    const spank::Options options = plugin_options();
    const spank::Layout layout = spank::Layout::read(slurm_conf_path(), node);
    if (!layout.may_have_gpus()) {
        throw InputError("sampler_node_has_no_gpus"_msg(quote(node)));
    }
    if (layout.is_dynamic()) {
        log_note("sampler_node_not_named"_msg(node));
    }
    const StopSignals stop;
    Sampler sampler(settings, node, options);
    log_note("sampling_gpus_on"_msg(node));
    for (bool stops = false; !stops; stops = stop.come_within(k_tick)) {
        sampler.tick();
    }
    sampler.finish();
}

}  // namespace gpu_report

#include "reporter/slurm/scontrol.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "reporter/slurm/fields.h"
#include "reporter/slurm/node_gpus.h"
#include "reporter/slurm/scontrol_fields.h"
#include "reporter/util/display_text.h"
#include "spank/base/text.h"
#include "spank/record/hostlist.h"

namespace gpu_report {
namespace {

std::string_view before(std::string_view text, char mark) {
    return text.substr(0, text.find(mark));
}

// Takes the free text off a node's record, and returns the reason in it.
std::string take_reason(std::string_view& record) {
    for (const std::string_view key : {" Comment=", " Extra="}) {
        record = record.substr(0, record.find(key));
    }
    const size_t at = record.find(" Reason=");
    if (at == std::string_view::npos) {
        return {};
    }
    const std::string_view reason = record.substr(at + 8);
    record = record.substr(0, at);
    // Slurm appends " [user@time]".
    return std::string(trim(reason.substr(0, reason.rfind(" [", reason.rfind('@')))));
}

// Without GresUsed, the allocated TRES gives counts, if the site tracks GPUs there.
std::optional<std::string> gres_in_use(const KeyValues& fields) {
    if (fields.has("GresUsed")) {
        return std::string(fields.text("GresUsed"));
    }
    const auto allocated = parse_tres(fields.text("AllocTRES"));
    if (!allocated || fields.text("CfgTRES").find("gres/gpu") == std::string_view::npos) {
        return std::nullopt;
    }
    std::string text = fmt::format("shard:{}", allocated->shards);
    for (const GpuAmount& gpus : allocated->gpus) {
        text += fmt::format(",gpu:{}:{}", gpus.type.empty() ? "(null)" : gpus.type, gpus.count);
    }
    return text;
}

int64_t usable_cpus(const KeyValues& fields) {
    const int64_t set_aside =
        fields.number("CoreSpecCount").value_or(0) * fields.number("ThreadsPerCore").value_or(1);
    return std::clamp<int64_t>(
        fields.number("CPUEfctv").value_or(fields.number("CPUTot").value_or(0) - set_aside), 0, k_max_cpus);
}

std::optional<int64_t> cpu_limit(const KeyValues& fields, std::string_view key) {
    const auto limit = fields.number(key);
    return limit ? std::optional(std::clamp<int64_t>(*limit, 0, k_max_cpus)) : std::nullopt;
}

std::optional<int64_t> positive(std::optional<int64_t> number) {
    return number > 0 ? number : std::nullopt;
}

// From "JobDefaults=DefCpuPerGPU=4,DefMemPerGPU=1000".
std::optional<int64_t> job_default(const KeyValues& fields, std::string_view key) {
    return positive(KeyValues(join(fields.list("JobDefaults"), " ")).number(key));
}

MemoryRules memory_rules(const KeyValues& fields) {
    return {job_default(fields, "DefMemPerGPU"), positive(fields.number("DefMemPerCPU")),
            positive(fields.number("DefMemPerNode")), positive(fields.number("MaxMemPerCPU")),
            positive(fields.number("MaxMemPerNode"))};
}

void read_layout(const KeyValues& fields, Node& node) {
    const auto count = [&](std::string_view key) {
        return std::clamp<int64_t>(fields.number(key).value_or(1), 1, k_max_cpus);
    };
    node.sockets = count("Sockets");
    node.threads_per_core = count("ThreadsPerCore");
    node.cores_per_socket =
        fields.has("CoresPerSocket")
            ? count("CoresPerSocket")
            : std::max<int64_t>(count("CPUTot") / node.sockets / node.threads_per_core, 1);
    node.cores_per_socket = std::min(node.cores_per_socket, k_max_cpus / node.sockets);
    node.cpus_per_core = count("CPUTot") == node.sockets * node.cores_per_socket ? 1 : node.threads_per_core;
}

// Slurm 26.05 prints Exclusive= in place of OverSubscribe=EXCLUSIVE, ExclusiveUser and ExclusiveTopo.
void read_sharing(const KeyValues& fields, Partition& partition) {
    const std::string_view exclusive = fields.text("Exclusive");
    const std::string_view sharing = fields.text("OverSubscribe");
    partition.whole_nodes = exclusive == "NODE" || exclusive == "TOPO" || sharing == "EXCLUSIVE";
    partition.whole_blocks = exclusive == "TOPO" || fields.text("ExclusiveTopo") == "YES";
    partition.one_user_a_node = exclusive == "USER" || fields.text("ExclusiveUser") == "YES";
    partition.forces_sharing = sharing.starts_with("FORCE:");
    if (partition.forces_sharing || sharing.starts_with("YES:")) {
        partition.jobs_per_core = parse_number<uint16_t>(sharing.substr(sharing.find(':') + 1)).value_or(1);
    } else if (!sharing.empty() && sharing != "NO" && sharing != "EXCLUSIVE") {
        partition.caveats.push_back({verbatim("OverSubscribe=" + std::string(sharing))});
    }
    if (!exclusive.empty() && exclusive != "NO" && exclusive != "NODE" && exclusive != "USER" &&
        exclusive != "TOPO") {
        partition.caveats.push_back({verbatim("Exclusive=" + std::string(exclusive))});
    }
}

// From "CPU=0.5,Mem=0.25G,GRES/gpu=2", where a suffix names the unit that has that weight.
Resources billing_weights(const KeyValues& fields) {
    Resources weights;
    for (const std::string& part : fields.list("TRESBillingWeights")) {
        const std::string name = to_lower(before(part, '='));
        const std::string value = to_lower(part.substr(std::min(name.size() + 1, part.size())));
        const size_t unit = std::string_view("kmgtp").find(value.empty() ? ' ' : value.back());
        const bool has_unit = unit != std::string_view::npos;
        const double power = has_unit ? static_cast<double>(unit) + (name == "mem" ? -1 : 1) : 0;
        weights[name] = parse_number<double>(value.substr(0, value.size() - (has_unit ? 1 : 0))).value_or(0) /
                        std::pow(1024, power);
    }
    return weights;
}

void read_usage_rules(const KeyValues& fields, SlurmConfig& config) {
    config.has_safe_limits = std::ranges::count(fields.list("AccountingStorageEnforce"), "safe") > 0;
    config.has_fair_share = fields.text("PriorityType") == "priority/multifactor";
    config.bills_largest_resource = fields.text("PriorityFlags").find("MAX_TRES") != std::string_view::npos;
    config.bills_gres_apart = fields.text("PriorityFlags").find("MAX_TRES_GRES") != std::string_view::npos;
    config.usage_half_life = parse_slurm_duration(fields.text("PriorityDecayHalfLife")).value_or(0);
    const std::string reset = to_lower(fields.text("PriorityUsageResetPeriod"));
    config.usage_reset = reset == "none" || reset == "now" ? "" : reset;
}

// From "enforced,select:physics|chemistry".
McsRules mcs_rules(const KeyValues& fields) {
    const std::string_view plugin = fields.text("MCSPlugin");
    if (!plugin.starts_with("mcs/") || plugin == "mcs/none") {
        return {};
    }
    const auto parts = split(fields.text("MCSParameters"), ":");
    const std::string options = to_lower(parts.front());
    const auto has = [&](const char* word) { return std::ranges::count(split_list(options), word) > 0; };
    McsRules rules{std::string(plugin.substr(4)), has("enforced"), has("select"), {}};
    for (const auto group : parts.size() > 1 ? split(parts[1], "|") : std::vector<std::string_view>{}) {
        rules.groups.emplace_back(group);
    }
    // With no groups, Slurm falls back on its defaults.
    return rules.plugin == "group" && rules.groups.empty() ? McsRules{"group", false, false, {}} : rules;
}

}  // namespace

SlurmRequest nodes_request() {
    return {"nodes", {"scontrol", "--all", "--details", "--oneliner", "show", "node"}};
}

std::vector<Node> parse_nodes(std::string_view text, Warnings& warnings, NodeChoice choice) {
    std::vector<Node> nodes;
    for (auto record : scontrol_records(text, "NodeName")) {
        Node node;
        node.reason = take_reason(record);
        const KeyValues fields(record);
        node.name = fields.text("NodeName");
        if (!read_node_gpus(fields.text("Gres"), gres_in_use(fields), node)) {
            warnings.push_back("left_out_unreadable_gres"_msg(node.name, quote(fields.text("Gres"))));
        }
        if (node.gpus.empty() && choice == NodeChoice::with_gpus) {
            continue;
        }
        node.address = fields.text("NodeAddr");
        node.host_name = fields.text("NodeHostName");
        node.features = fields.list("ActiveFeatures");
        node.state_text = to_lower(fields.text("State"));
        node.state = parse_node_state(node.state_text);
        // Some releases keep the reason of a node that has been resumed.
        if (node.state.condition <= NodeState::Condition::reserved) {
            node.reason.clear();
        }
        node.owner = before(fields.text("Owner"), '(');
        node.mcs_label = fields.text("MCS_label");
        node.partitions = fields.list("Partitions");
        node.cpus = usable_cpus(fields);
        node.cpus_allocated = fields.number("CPUAlloc").value_or(0);
        read_layout(fields, node);
        node.memory_mib = fields.number("RealMemory").value_or(0) - fields.number("MemSpecLimit").value_or(0);
        node.memory_allocated_mib = fields.number("AllocMem").value_or(0);
        node.tmp_disk_mib = fields.number("TmpDisk").value_or(0);
        node.weight = fields.number("Weight").value_or(1);
        if (!node.gpus.empty()) {
            node.other_gres = read_other_gres(fields.text("Gres"), fields.text("GresUsed"));
            node.gpu_sockets = sockets_with_gpus(fields.text("Gres"));
            node.caveats = caveats_in(fields, ScontrolWord::node_field);
        }
        nodes.push_back(std::move(node));
    }
    std::ranges::sort(nodes, natural_less, &Node::name);
    return nodes;
}

SlurmRequest partitions_request() {
    return {"partitions", {"scontrol", "--all", "--oneliner", "show", "partition"}};
}

std::vector<Partition> parse_partitions(std::string_view text) {
    std::vector<Partition> partitions;
    for (const auto record : scontrol_records(text, "PartitionName")) {
        const KeyValues fields(record);
        Partition& partition = partitions.emplace_back();
        partition.name = fields.text("PartitionName");
        partition.state = to_lower(fields.text("State"));
        const auto allowed = [&](std::string_view key) {
            return fields.text(key) == "ALL" ? std::vector<std::string>{} : fields.list(key);
        };
        const auto is_set = [&](std::string_view key) { return fields.text(key) == "YES"; };
        partition.is_default = is_set("Default");
        partition.allow_groups = allowed("AllowGroups");
        partition.allow_accounts = allowed("AllowAccounts");
        partition.deny_accounts = fields.list("DenyAccounts");
        partition.allow_qos = allowed("AllowQos");
        partition.deny_qos = fields.list("DenyQos");
        partition.qos = fields.text("QoS");
        partition.root_only = is_set("RootOnly");
        partition.refuses_root = is_set("DisableRootJobs");
        partition.needs_reservation = is_set("ReqResv");
        partition.caveats = caveats_in(fields, ScontrolWord::partition_field);
        read_sharing(fields, partition);
        partition.default_time = parse_slurm_duration(fields.text("DefaultTime"));
        partition.max_time = parse_slurm_duration(fields.text("MaxTime"));
        partition.min_nodes = fields.number("MinNodes").value_or(0);
        partition.max_nodes = fields.number("MaxNodes");
        partition.max_cpus_per_node = cpu_limit(fields, "MaxCPUsPerNode");
        partition.max_cpus_per_socket = cpu_limit(fields, "MaxCPUsPerSocket");
        partition.resources = parse_resources(fields.text("TRES"));
        partition.billing_weights = billing_weights(fields);
        partition.priority_tier = fields.number("PriorityTier").value_or(0);
        partition.preempt_mode = to_lower(fields.text("PreemptMode"));
        partition.nodes = fields.text("Nodes");
        partition.node_count = fields.number("TotalNodes").value_or(0);
        partition.submit_hosts = join(allowed("AllocNodes"), ",");
        partition.default_cpus_per_gpu = job_default(fields, "DefCpuPerGPU");
        partition.memory = memory_rules(fields);
    }
    return partitions;
}

SlurmRequest reservations_request() {
    return {"reservations", {"scontrol", "--oneliner", "show", "reservation"}};
}

std::vector<Reservation> parse_reservations(std::string_view text) {
    std::vector<Reservation> reservations;
    for (auto record : scontrol_records(text, "ReservationName")) {
        Reservation& reservation = reservations.emplace_back();
        // Its name and its comment are free text.
        reservation.name = record.substr(16, record.find(" StartTime=") - 16);
        record.remove_prefix(16 + reservation.name.size());
        record = record.substr(0, record.find(" Comment="));
        const KeyValues fields(record);
        reservation.during = {parse_epoch(fields.text("StartTime")).value_or(0),
                              parse_epoch(fields.text("EndTime")).value_or(k_max_time)};
        reservation.flags = fields.list("Flags");
        reservation.users = fields.list("Users");
        reservation.groups = fields.list("Groups");
        reservation.accounts = fields.list("Accounts");
        reservation.qos = fields.list("QOS");
        reservation.allowed_partitions = fields.list("AllowedPartitions");
        reservation.gpus = parse_tres(fields.text("TRES")).value_or(Allocation{}).gpus;
        reservation.caveats = caveats_in(fields, ScontrolWord::reservation_field);
        reservation.core_count = fields.number("CoreCnt").value_or(0);
        reservation.partition = fields.text("PartitionName");
        for (std::string& node : hosts_in(fields.text("Nodes"))) {
            reservation.nodes.emplace(std::move(node), 0);
        }
        for (const auto part : split(record, " NodeName=")) {
            const auto node = reservation.nodes.find(std::string(before(part, ' ')));
            if (const auto cores = parse_indices(KeyValues(part).text("CoreIDs"));
                cores && node != reservation.nodes.end()) {
                node->second = std::ssize(*cores);
                reservation.cores[node->first] = *cores;
            }
        }
    }
    return reservations;
}

SlurmRequest topology_request() {
    return {"topology", {"scontrol", "show", "topology"}};
}

std::vector<std::vector<std::string>> parse_blocks(std::string_view text) {
    std::vector<std::vector<std::string>> blocks;
    for (const auto line : split(text, "\n")) {
        if (const KeyValues fields(line); fields.has("BlockName") || fields.has("RingName")) {
            blocks.push_back(hosts_in(fields.text("Nodes")));
        }
    }
    return blocks;
}

std::vector<std::vector<std::string>> parse_fabrics(std::string_view text) {
    std::map<std::string, std::vector<std::string>> nodes_by_switch;
    std::vector<std::string> lower;
    for (const auto line : split(text, "\n")) {
        if (const KeyValues fields(line); fields.has("SwitchName")) {
            nodes_by_switch[std::string(fields.text("SwitchName"))] = hosts_in(fields.text("Nodes"));
            std::ranges::move(hosts_in(fields.text("Switches")), std::back_inserter(lower));
        }
    }
    std::ranges::for_each(lower, [&](const std::string& name) { nodes_by_switch.erase(name); });
    std::vector<std::vector<std::string>> fabrics;
    for (auto& [name, nodes] : nodes_by_switch) {
        fabrics.push_back(std::move(nodes));
    }
    return fabrics;
}

SlurmRequest config_request() {
    return {"configuration", {"scontrol", "show", "config"}};
}

std::string config_as_record(std::string_view text) {
    std::string record;
    for (const auto line : split(text, "\n")) {
        if (const size_t equals = line.find('='); equals != std::string_view::npos) {
            record.append(trim(line.substr(0, equals)))
                .append("=")
                .append(trim(line.substr(equals + 1)))
                .append(" ");
        }
    }
    return record;
}

SlurmConfig parse_config(std::string_view text) {
    const std::string record = config_as_record(text);
    const KeyValues fields(record);
    const auto mentions = [&](std::string_view key, std::string_view word) {
        return to_lower(fields.text(key)).find(word) != std::string::npos;
    };
    SlurmConfig config;
    config.cluster = fields.text("ClusterName");
    if (config.cluster.empty()) {
        throw SourceError("scontrol_named_no_cluster"_msg);
    }
    config.version = fields.text("SLURM_VERSION");
    config.slurm_user = before(fields.text("SlurmUser"), '(');
    config.has_database = mentions("AccountingStorageType", "slurmdbd");
    static_cast<PrivateData&>(config) = PrivateData::read(fields.text("PrivateData"));
    config.enforces_accounts = mentions("AccountingStorageEnforce", "associations");
    config.has_nested_account_lists = config.is_at_least("23.02");
    config.enforces_limits = mentions("AccountingStorageEnforce", "limits");
    config.enforces_qos = mentions("AccountingStorageEnforce", "qos");
    config.allocates_memory = mentions("SelectTypeParameters", "memory");
    config.whole_nodes = mentions("SelectType", "linear");
    config.hides_cloud_nodes = !config.is_at_least("23.02") && !fields.text("ResumeProgram").empty() &&
                               !mentions("PrivateData", "cloud");
    config.tracks_gpus = std::ranges::count(fields.list("AccountingStorageTRES"), "gres/gpu") > 0;
    config.has_blocks = mentions("TopologyPlugin", "block") || mentions("TopologyPlugin", "ring") ||
                        mentions("TopologyPlugin", "torus3d");
    config.has_switches = mentions("TopologyPlugin", "tree") && !mentions("TopologyParam", "topooptional");
    config.one_task_a_core = mentions("SelectTypeParameters", "one_task_per_core");
    config.allocates_sockets = mentions("SelectTypeParameters", "socket");
    config.has_submit_rules =
        !fields.text("JobSubmitPlugins").empty() || !fields.text("CliFilterPlugins").empty();
    config.refuses_for_any_partition = fields.text("EnforcePartLimits") == "ALL";
    config.refuses_over_limits =
        config.refuses_for_any_partition || fields.text("EnforcePartLimits") == "ANY";
    config.max_array_size = fields.number("MaxArraySize");
    config.has_time_slices = mentions("PreemptMode", "gang");
    config.lists_cores_late = !config.is_at_least("23.11");
    config.preempts = mentions("PreemptType", "preempt/") && !mentions("PreemptType", "none");
    config.preempts_by_qos = mentions("PreemptType", "qos");
    config.preempt_mode = to_lower(fields.text("PreemptMode"));
    config.preempt_exempt_time = parse_slurm_duration(fields.text("PreemptExemptTime")).value_or(0);
    read_usage_rules(fields, config);
    config.can_change_gpu_type = config.is_at_least("23.02.6");
    config.knows_sharing_jobs = config.is_at_least("23.11.7");
    config.mcs = mcs_rules(fields);
    config.default_cpus_per_gpu = job_default(fields, "DefCpuPerGPU");
    config.memory = memory_rules(fields);
    return config;
}

SlurmRequest caller_request() {
    return {"caller", {"id"}};
}

// uid=1000(alice) gid=1000(alice) groups=1000(alice),27(domain users)
Caller parse_caller(std::string_view text) {
    Caller caller;
    for (const auto part : split(text.substr(std::min(text.find('('), text.size())), "(")) {
        if (const std::string_view name = before(part, ')'); caller.user.empty()) {
            caller.user = name;
        } else {
            caller.groups.emplace_back(name);
        }
    }
    return caller;
}

}  // namespace gpu_report

#include "reporter/hosts/host_change.h"

#include "reporter/hosts/host_list.h"
#include "reporter/hosts/queue.h"

namespace gpu_report {

void change_host(const Settings& settings, const std::string& alias,
                 const std::function<void(SshHost&)>& change) {
    const SshHost former = find_host(load_hosts(settings), alias);
    SshHost wanted = former;
    change(wanted);
    if (wanted.hostname == former.hostname && wanted.port == former.port && wanted.user == former.user &&
        queue_directory(wanted) != queue_directory(former)) {
        try {
            refuse_to_leave_queue_in_use(former, settings.host_rules);
        } catch (const SourceError&) {
            // A server that cannot be reached must stay open to change. It still lists the jobs of its former
            // queues.
        }
    }
    edit_host(settings.hosts_file, alias, change);
    const Connection connection(former, settings.host_rules);
    connection.close();
    if (wanted.password.was_just_typed) {
        connection.forget_refusal();
    }
}

}  // namespace gpu_report

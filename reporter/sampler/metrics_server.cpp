#include "reporter/sampler/metrics_server.h"

#include <algorithm>
#include <thread>

#include "reporter/gpu/reading_metrics.h"
#include "reporter/http/server.h"
#include "reporter/util/accounts.h"
#include "reporter/util/address.h"
#include "reporter/util/process.h"
#include "reporter/util/shared_text.h"

namespace gpu_report {

MetricsServer::MetricsServer(const std::string& address) {
    // Here its error can be told. The child binds it again, because it keeps only one of our files.
    bind_to(address);
    auto [ours, theirs] = make_shared_text();
    m_page = std::move(ours);
    const int page = theirs.get();
    m_child = std::make_unique<spank::Child>(
        [&](const Fd&) {
            Listener listener = bind_to(address);
            spank::become(is_root() ? "nobody" : "");
            spank::end_with_parent();
            prepare_to_serve();
            HttpServer server(std::move(listener), [page](const HttpRequest& request) {
                return request.path == "/metrics" ? HttpResponse::of(k_metrics_type, read_shared_text(page))
                                                  : HttpResponse::error(404, "only_metrics_served"_msg);
            });
            for (;; std::this_thread::sleep_for(std::chrono::seconds(5))) {
                server.cut_off_slow_connections();
            }
        },
        std::move(theirs));
}

void MetricsServer::show(const std::string& node, const LiveReadings& readings,
                         const std::vector<HeldGpu>& gpus) {
    MetricsPage page;
    describe_readings(page);
    page.describe("driver_hung", "gauge", "1 while a call to the GPUs' driver has not returned.");
    page.add("driver_hung", {{"node", node}}, readings.hung_since ? 1 : 0);
    for (const LiveReadings::Entry& entry : readings.gpus) {
        if (const auto gpu = std::ranges::find(gpus, entry.index, &HeldGpu::index); gpu != gpus.end()) {
            add_readings(page, {{"node", node}, {"index", std::to_string(gpu->index)}, {"uuid", gpu->uuid}},
                         entry.reading);
        }
    }
    write_shared_text(m_page.get(), page.text());
}

Message MetricsServer::failure() {
    return !m_child->wait(std::chrono::milliseconds(0)) ? Message()
           : m_child->answer().empty()                  ? "metrics_server_ended"_msg
                                                        : verbatim(m_child->answer());
}

}  // namespace gpu_report

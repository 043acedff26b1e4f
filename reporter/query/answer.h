// From a query to its finished answer. This is all that the command line and the API have to call.
#pragma once

#include "reporter/live/sidecar_client.h"
#include "reporter/query/context.h"
#include "reporter/query/query.h"
#include "spank/base/json.h"

namespace gpu_report {

// With this parameter, a sidecar asks a peer to leave out the jobs of all other users.
constexpr std::string_view k_only_user = "only-user";

// Throws InputError, AccessError or SourceError.
Answer answer(const Query& query, const QueryContext& caller);

// The users, accounts and nodes to choose from, on the clusters that the options name.
Json list_names(const Options& options, const QueryContext& caller, const AccountsLed& accounts_led);

// Has a sidecar answer, drawn in the caller's style and time zone.
Answer ask_sidecar(const SidecarClient& sidecar, Options options, const QueryContext& caller);

// The sidecar's side of that: the style that it was asked for, and its reply.
Style take_style(Options& options);
Json envelope_of(const Answer& answer);

}  // namespace gpu_report

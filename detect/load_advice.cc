// Advice for load that no one key explains.
#include <absl/strings/str_split.h>

#include "detect/finding.h"

namespace keyheat {
namespace {

struct ErrorRow {
  const char* classes;
  const char* code;
  const char* cause;
  const char* remedy;
  const char* rest;
};

constexpr auto kErrorRows = std::to_array<ErrorRow>({
    {"READONLY REDIRECT", "reconnect_to_primary",
     "The client writes to a replica, as after a failover that it missed. ",
     "Make it reconnect to the primary",
     ": restart it, and give it the address of Sentinel or of the primary's service."},
    {"MOVED", "refresh_slots", "The client sends keys to a node that does not own their slot. ",
     "Use a cluster client, and have it refresh its slot map on MOVED", "."},
    {"ASK TRYAGAIN", "finish_migration", "A slot that the client uses is being moved. ",
     "Check the migration with redis-cli --cluster check",
     ", and let it finish. The client should pause before it tries again."},
    {"CROSSSLOT", "group_by_slot", "The client names keys of several slots in one command. ",
     "Split those commands by slot", ", or give keys that belong together one hash tag."},
    {"CLUSTERDOWN", "repair_cluster", "The cluster has a slot with no primary, or has lost its majority. ",
     "Find the failed nodes with CLUSTER NODES", ", and bring them back."},
    {"NOAUTH WRONGPASS", "fix_credentials",
     "The client has no password, or a wrong one, as after a rotation. ", "Give it the current credentials",
     ", and have it back off when it is refused. ACL LOG shows the user."},
    {"NOPERM DENIED", "fix_permissions",
     "The server does not allow this client that command, key or address. ",
     "See what was refused with ACL LOG", ", and grant it only if the client should have it."},
    {"OOM", "free_memory", "The server is at maxmemory and refuses writes. ",
     "Raise maxmemory if the host has room",
     ", and find what grew with keyheat scan. Set an eviction policy only if every key on it can be "
     "rebuilt."},
    {"NOSCRIPT", "load_script", "The server does not have the script, as after a restart or a failover. ",
     "Have the client send it again with EVAL or SCRIPT LOAD", " when it gets NOSCRIPT."},
    {"WRONGTYPE", "fix_key_type", "The client uses a key as a type that it is not. ",
     "Find the key with keyheat watch --client",
     ". Two programs may share a name, or a release may have changed its type."},
    {"LOADING", "wait_for_loading", "The server is loading its data. ", "Have the client back off",
     " until it is done. INFO persistence shows the progress."},
    {"BUSY", "end_script", "A script has run past busy-reply-threshold, and the server refuses all else. ",
     "End it with SCRIPT KILL or FUNCTION KILL", ", which the server allows only if it has written nothing."},
    {"MISCONF", "fix_persistence", "The server cannot save to its disk, and so refuses writes. ",
     "Check its disk's space and permissions", ". Its log has the cause."},
    {"MASTERDOWN NOREPLICAS", "fix_replication", "The link between the primary and its replicas is down. ",
     "Check INFO replication on both", "."},
    {"NOGROUP BUSYGROUP", "fix_consumer_group",
     "The client's consumer group is missing, or is created again and again. ",
     "Create the group once, with XGROUP CREATE and MKSTREAM", ", and have the client back off on an error."},
    {"NOPROTO", "use_resp2", "The client asks for a protocol that the server does not speak. ",
     "Set it to RESP2", "."},
});

Advice for_errors(ErrorClass error) {
  for (const ErrorRow& row : kErrorRows) {
    const std::vector<std::string> classes = absl::StrSplit(row.classes, ' ');
    if (std::ranges::count(classes, kErrorClasses[error]) > 0)
      return {row.code, row.cause, row.remedy, row.rest};
  }
  return {"fix_client", "The client repeats a command that fails. ",
          "Read the error's text in the client's log", ", and have it back off after an error."};
}

}  // namespace

Advice load_advice(const Finding& finding) {
  switch (finding.subject) {
    case Subject::kPattern:
      return {
          "negative_cache", "Reads of many absent keys may be falling through to the database. ",
          "Check the client for a crawler or for ids that do not exist",
          ", and store each absence for a short time. After a flush or a change of names, warm the cache."};
    case Subject::kSlot:
      return {"narrow_hash_tag",
              "All keys with this hash tag are in one slot, which no resharding can split. ",
              "Use a narrower hash tag",
              ", shared only by keys that one command or script uses together. That renames them, so move "
              "their data too."};
    case Subject::kScript:
      return {
          "batch_script", "These keys are hot only because a script declares them. ",
          "If it slows others, do more work in each call",
          ", or give this application a server of its own. A steady rate that harms nobody needs no action."};
    case Subject::kChannel:
      return {"publish_less", "The server copies each message to every subscriber. ",
              "Publish smaller messages, or fewer",
              ", such as an id in place of the payload, or split the channel so that each has fewer "
              "subscribers."};
    default:
      if (finding.reason == Reason::kErrors) return for_errors(finding.error);
      return {"reuse_connections", "The client opens a connection for every command or few. ",
              "Use a connection pool, or one client object for the whole process", "."};
  }
}

}  // namespace keyheat

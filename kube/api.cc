// The request, and the few fields of a Pod that matter.
#include "kube/api.h"

#include <absl/strings/str_replace.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/failure.h"
#include "core/key_name.h"
#include "http/client.h"

namespace keyheat {
namespace {

using nlohmann::json;

std::string text_at(const json& object, const char* pointer) {
  return escape(object.value(json::json_pointer(pointer), ""));
}

// A Deployment's ReplicaSets and a CronJob's Jobs have its name and a suffix, which spares asking for them.
std::string workload_of(const json& pod) {
  for (const json& owner : pod.value("/metadata/ownerReferences"_json_pointer, json::array())) {
    const std::string kind = owner.value("kind", "");
    if (!owner.value("controller", false) || kind == "Node") continue;
    const std::string name = text_at(owner, "/name");
    const size_t dash = name.rfind('-');
    const std::string suffix = dash == std::string::npos ? "" : name.substr(dash + 1);
    const bool is_generated =
        (kind == "ReplicaSet" && suffix == text_at(pod, "/metadata/labels/pod-template-hash")) ||
        (kind == "Job" && suffix.size() == 8 && suffix.find_first_not_of("0123456789") == std::string::npos);
    return is_generated ? name.substr(0, dash) : name;
  }
  return text_at(pod, "/metadata/name");
}

Nanos start_of(const json& pod) {
  tm start{};
  const bool is_known = strptime(text_at(pod, "/status/startTime").c_str(), "%FT%TZ", &start) != nullptr;
  return is_known ? std::clamp<time_t>(timegm(&start), 0, INT64_MAX / kSecond / 2) * kSecond : 0;
}

ListedPod read_pod(const json& pod) {
  const std::string phase = text_at(pod, "/status/phase");
  const std::string uid = text_at(pod, "/metadata/uid");
  ListedPod listed{
      {text_at(pod, "/metadata/namespace"), text_at(pod, "/metadata/name"), workload_of(pod)},
      start_of(pod),
      !pod.value("/spec/hostNetwork"_json_pointer, false) && phase != "Succeeded" && phase != "Failed",
      {uid, absl::StrReplaceAll(uid, {{"-", "_"}})}};
  for (const char* list : {"/status/containerStatuses", "/status/initContainerStatuses"}) {
    for (const json& container : pod.value(json::json_pointer(list), json::array())) {
      const std::string id = text_at(container, "/containerID");
      listed.marks.push_back(id.substr(id.rfind('/') + 1));
    }
  }
  std::erase(listed.marks, "");
  return listed;
}

// Most of a Pod's bytes are in these.
bool is_wanted(int /*depth*/, json::parse_event_t event, json& parsed) {
  return event != json::parse_event_t::key || (parsed != "managedFields" && parsed != "containers" &&
                                               parsed != "volumes" && parsed != "annotations");
}

}  // namespace

KubeApi::KubeApi(std::string account) : account_(std::move(account)) {
  const char* host = secure_getenv("KUBERNETES_SERVICE_HOST");
  const char* port = secure_getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr)
    throw Failure("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set, as they are in a pod");
  const bool is_v6 = std::string_view(host).find(':') != std::string_view::npos;
  url_ = fmt::format("https://{}{}{}:{}/api/v1/", is_v6 ? "[" : "", host, is_v6 ? "]" : "", port);
}

PodList KubeApi::on_node(std::string_view node, const std::stop_token& stop) const {
  return list("", fmt::format("spec.nodeName%3D{}", node), stop);
}

PodList KubeApi::at_address(std::string_view address, const std::stop_token& stop) const {
  return list("", fmt::format("status.podIP%3D{}", address), stop);
}

// As a list, so that the one permission is enough.
PodList KubeApi::if_at_address(const Pod& pod, std::string_view address, const std::stop_token& stop) const {
  return list(pod.space, fmt::format("metadata.name%3D{},status.podIP%3D{}", pod.name, address), stop);
}

PodList KubeApi::list(std::string_view space, std::string_view fields, const std::stop_token& stop) const {
  // Version 0 is answered from the API server's cache, whole and without a read of etcd.
  const std::string url = fmt::format("{}{}pods?resourceVersion=0&fieldSelector={}", url_,
                                      space.empty() ? "" : fmt::format("namespaces/{}/", space), fields);
  // The kubelet replaces the token before it expires.
  std::string token;
  if (!(std::ifstream(account_ + "/token") >> token))
    return {.error = fmt::format("there is no service account token in {}", escape(account_))};
  const HttpResponse response = fetch({.url = url,
                                       .headers = {"Authorization: Bearer " + token},
                                       .ca_file = account_ + "/ca.crt",
                                       .avoids_proxy = true},
                                      stop);
  if (!response.is_ok()) {
    return {.error = response.error + (response.status == 403 ? "; allow the agent to list pods" : ""),
            .retry_after = std::clamp(response.retry_after_seconds, 0L, 3600L) * kSecond};
  }
  try {
    PodList list;
    const json answer = json::parse(response.body, is_wanted);
    for (const json& pod : answer.at("items")) list.pods.push_back(read_pod(pod));
    return list;
  } catch (const json::exception&) {
    return {.error = "its answer is no list of pods"};
  }
}

}  // namespace keyheat

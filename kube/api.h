// Lists pods from the Kubernetes API, with the service account of the pod that this runs in.
#pragma once

#include <stop_token>
#include <vector>

#include "core/pod.h"
#include "core/time.h"

namespace keyheat {

struct ListedPod {
  Pod pod;
  Nanos started_at = 0;            // By the Unix clock; 0 if it is not known.
  bool owns_address = false;       // It is running, in a network of its own.
  std::vector<std::string> marks;  // Its own and its containers' ids, one of which is in its cgroups' paths.
};

struct PodList {
  std::vector<ListedPod> pods;
  std::string error;
  Nanos retry_after = 0;
};

class KubeApi {
 public:
  // `account` is the folder with the token and the CA. Throws a Failure outside a cluster.
  explicit KubeApi(std::string account);

  PodList on_node(std::string_view node, const std::stop_token& stop) const;
  // The API server has no index of addresses, so this makes it walk every pod of the cluster.
  PodList at_address(std::string_view address, const std::stop_token& stop) const;
  // That pod, if it is still at that address. It costs the API server one look-up.
  PodList if_at_address(const Pod& pod, std::string_view address, const std::stop_token& stop) const;

 private:
  // An empty `space` is all namespaces.
  PodList list(std::string_view space, std::string_view fields, const std::stop_token& stop) const;

  std::string account_;
  std::string url_;
};

}  // namespace keyheat

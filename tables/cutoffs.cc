// Max-min fair quotas.
#include "tables/cutoffs.h"

#include <algorithm>

namespace keyheat {

void Cutoffs::settle(size_t room) {
  std::vector<Server*> by_size;
  for (Server& server : servers_) by_size.push_back(&server);
  std::ranges::sort(by_size, {}, &Server::keys);
  for (size_t left = by_size.size(); Server * server : by_size) {
    server->spare = std::min(server->keys, room / left--);
    room -= server->spare;
    server->least_class = kClasses;
    while (server->least_class > 0 && server->by_class[server->least_class - 1] <= server->spare) {
      server->spare -= server->by_class[--server->least_class];
    }
  }
}

}  // namespace keyheat

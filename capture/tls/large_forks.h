// Waits out the fork of a large process. A probe that goes in or out waits for each fork that is under way,
// and meanwhile holds up all that begin, so a large Redis's snapshot would hold up the whole host's.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/handle.h"
#include "core/time.h"

namespace keyheat {

class LargeForks {
 public:
  // Looks for large processes, if that is due. One thread calls it.
  void refresh(Nanos now);
  // Returns once none of them is forking. Any thread may call it.
  void wait() const;

 private:
  Nanos due_at_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const std::vector<Descriptor>> command_lines_ = std::make_shared<std::vector<Descriptor>>();
};

}  // namespace keyheat

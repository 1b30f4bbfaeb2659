// What a command and its reply prove about a key.
#pragma once

#include "parser/reply_reader.h"
#include "parser/request_queue.h"

namespace keyheat {

// Sets the access's fact and miss. `index` is the key's place among the request's keys.
void infer(const Request& request, const RequestKey& key, size_t index, const Reply& reply, Access& access);

// What holds of an unconditional write whose reply is unknown.
Fact blind_fact(const Request& request, const RequestKey& key);

}  // namespace keyheat

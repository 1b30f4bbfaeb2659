// Recognises how a stream of bytes begins, for a reader that has lost its place.
#pragma once

#include <string_view>

namespace keyheat {

// A RESP array whose first element names a known command.
bool starts_array_request(std::string_view bytes);
// The same, or too short to tell.
bool may_start_array_request(std::string_view bytes);
// The position of the first such array, or npos.
size_t find_array_request(std::string_view bytes);

bool starts_inline_request(std::string_view bytes);
bool starts_tls_record(std::string_view bytes);
// What a replica sends to its primary once a second.
bool starts_replica_ack(std::string_view bytes);

}  // namespace keyheat

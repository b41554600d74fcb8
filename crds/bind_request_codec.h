#pragma once

#include "operator/base/json.h"
#include "operator/ledger/node_book.h"
#include "operator/model/bind_request.h"

namespace allot {

[[nodiscard]] BindRequest ReadBindRequest(JsonView object);
[[nodiscard]] std::vector<std::string> ReadSelectedGroups(JsonView spec);

// `portion` is the part of each GPU, as a decimal.
[[nodiscard]] std::string BindRequestJson(const Booking& booking, const std::string& portion);
[[nodiscard]] std::string BindStatusJson(const BindRequest& request, const Result<>& outcome);

}  // namespace allot

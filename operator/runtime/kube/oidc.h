#pragma once

#include <optional>

#include "operator/runtime/async/task.h"
#include "operator/runtime/kube/connection.h"

// A kubeconfig's `auth-provider: oidc`, as client-go has it.
namespace allot {

// Read without believing it, which is the API server's job. Nothing if it is no JSON Web Token.
[[nodiscard]] std::optional<WallTime> ExpiryOfIdToken(std::string_view token);

// With an ID token that is good for ten more seconds: the one that it has, one that kubectl has stored since,
// or a new one from the issuer. New tokens are stored in the kubeconfig, since the issuer may have withdrawn
// the refresh token that is there.
Task<Result<OidcLogin>> RenewLogin(Loop& loop, OidcLogin login);

}  // namespace allot

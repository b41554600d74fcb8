#include "operator/runtime/http/link.h"

#include <boost/asio/connect.hpp>

#include "operator/base/text.h"

namespace allot::direct {
namespace {

constexpr std::size_t kMostIdle = 80;

}  // namespace

Link::Link(const Pool& pool, std::shared_ptr<Identity> identity)
    : pool(pool), identity(std::move(identity)), socket(pool.io) {}

void Link::Open(Opened done) {
  const auto resolver = std::make_shared<tcp::resolver>(pool.io);
  resolver->async_resolve(
      pool.server.host, std::to_string(pool.server.port), tcp::resolver::numeric_service,
      [this, resolver, done = std::move(done)](Error error, const tcp::resolver::results_type& addresses) {
        if (closed) return;
        error ? done(Fail("cannot resolve the name {}", pool.server.host)) : Dial(addresses, done);
      });
}

void Link::Close() {
  closed = true;
  Error ignored;
  std::ignore = socket.close(ignored);
}

void Link::Dial(const tcp::resolver::results_type& addresses, Opened done) {
  asio::async_connect(socket, addresses, [this, done = std::move(done)](Error error, const tcp::endpoint&) {
    if (closed) return;
    if (error) return done(Fail("cannot connect to {}: {}", pool.authority, error.message()));
    std::ignore = socket.set_option(tcp::no_delay(true), error);
    pool.server.tls ? Secure(done) : done({});
  });
}

void Link::Secure(Opened done) {
  SSL* const ssl = tls.emplace(socket, identity->context).native_handle();
  const std::string& given = pool.connection.tls_server_name;
  if (const std::string& name = given.empty() ? pool.server.host : given; !ParseIp(name))
    SSL_set_tlsext_host_name(ssl, name.c_str());
  SSL_set_alpn_protos(ssl, reinterpret_cast<const unsigned char*>(protocols.data()), protocols.size());
  tls->async_handshake(asio::ssl::stream_base::client, [this, done = std::move(done)](Error error) {
    if (!closed) done(error ? Fail("{}", identity->tls->HandshakeFailure(pool.authority)) : Result<>());
  });
}

Result<> Pool::Use(const Credential& credential) {
  if (identity_ && credential.certificate == identity_->certificate) return {};
  auto tls = MakeClientTls(connection, server, credential);
  if (!tls) return Fail(tls);
  const auto identity = std::make_shared<Identity>(*std::move(tls), credential.certificate);
  if (Result<> applied = identity->tls->Configure(identity->context.native_handle()); !applied)
    return applied;
  identity_ = identity;
  return {};
}

std::unique_ptr<Link> Pool::Take() {
  while (!idle_.empty() && !IsFit(*idle_.front())) idle_.pop_front();
  if (idle_.empty()) return Fresh();
  std::unique_ptr<Link> link = std::move(idle_.back());
  idle_.pop_back();
  return link;
}

void Pool::Give(std::unique_ptr<Link> link) {
  link->idle_since = Inbox::Clock::now();
  if (IsFit(*link) && idle_.size() < kMostIdle) idle_.push_back(std::move(link));
}

bool Pool::IsFit(const Link& link) const {
  return link.identity == identity_ &&
         (!link.idle_since || Inbox::Clock::now() - *link.idle_since <= kLongestIdle);
}

}  // namespace allot::direct

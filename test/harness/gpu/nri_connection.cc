// One socket carries two ttrpc connections, in chunks that start with the connection and the length
// (containerd/nri: pkg/net/multiplex). A ttrpc message starts with its length, its stream, its type and a
// byte of flags (containerd/ttrpc: channel.go). Numbers are big-endian.
#include "test/harness/gpu/nri_connection.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <boost/endian/buffers.hpp>
#include <cstring>
#include <map>
#include <optional>

namespace allot::test::gpu {
namespace {

using boost::endian::big_uint32_buf_t;

constexpr sockaddr_un kAddress = {AF_UNIX, "/var/run/nri/nri.sock"};
constexpr int kUnknownError = 2;

enum class Channel : std::uint32_t { kCallsToPlugin = 1, kCallsToRuntime = 2 };
enum class Type : std::uint8_t { kCall = 1, kReply = 2 };

struct ChunkHeader {
  big_uint32_buf_t channel;
  big_uint32_buf_t length;
};

struct MessageHeader {
  big_uint32_buf_t length;
  big_uint32_buf_t stream;
  Type type;
  std::uint8_t flags;
};

struct Message {
  Channel channel;
  std::uint32_t stream;
  std::string envelope;
};

template <typename Header>
std::string Bytes(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  ~Connection() { close(fd_); }

  bool Open() const {
    return connect(fd_, reinterpret_cast<const sockaddr*>(&kAddress), sizeof kAddress) == 0;
  }

  // A failure shows at the next Receive.
  void Send(Type type, const Message& message) const {
    const std::string chunk = Bytes(MessageHeader{big_uint32_buf_t(message.envelope.size()),
                                                  big_uint32_buf_t(message.stream), type, 0}) +
                              message.envelope;
    const std::string bytes = Bytes(ChunkHeader{big_uint32_buf_t(static_cast<std::uint32_t>(message.channel)),
                                                big_uint32_buf_t(chunk.size())}) +
                              chunk;
    send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  // Absent once the runtime has closed the socket.
  std::optional<Message> Receive() {
    for (;;) {
      for (auto& [channel, bytes] : unread_) {
        MessageHeader header{};
        if (bytes.size() < sizeof header) continue;
        std::memcpy(&header, bytes.data(), sizeof header);
        if (bytes.size() < sizeof header + header.length.value()) continue;
        Message message{channel, header.stream.value(), bytes.substr(sizeof header, header.length.value())};
        bytes.erase(0, sizeof header + header.length.value());
        return message;
      }
      ChunkHeader header{};
      if (!Read(&header, sizeof header)) return std::nullopt;
      std::string chunk(header.length.value(), '\0');
      if (!Read(chunk.data(), chunk.size())) return std::nullopt;
      unread_[static_cast<Channel>(header.channel.value())] += chunk;
    }
  }

 private:
  bool Read(void* into, std::size_t size) const {
    return recv(fd_, into, size, MSG_WAITALL) == static_cast<ssize_t>(size);
  }

  const int fd_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::map<Channel, std::string> unread_;
};

}  // namespace

std::string ServeNri(const nri::Registration& plugin, const NriHandler& handler) {
  Connection connection;
  if (!connection.Open()) return fmt::format("cannot connect to {}", kAddress.sun_path);
  nri::Call call;
  call.set_service("nri.pkg.api.v1alpha1.Runtime");
  call.set_method("RegisterPlugin");
  call.set_body(plugin.SerializeAsString());
  connection.Send(Type::kCall, {Channel::kCallsToRuntime, 1, call.SerializeAsString()});

  while (const std::optional<Message> message = connection.Receive()) {
    nri::Reply reply;
    if (message->channel == Channel::kCallsToRuntime) {
      if (!reply.ParseFromString(message->envelope) || reply.status().code() != 0)
        return "the runtime refused the plugin: " + reply.status().cause();
      continue;
    }
    if (!call.ParseFromString(message->envelope)) return "the runtime sent a malformed call";
    if (const Result<std::string> body = handler(call)) {
      reply.set_body(*body);
    } else {
      reply.mutable_status()->set_code(kUnknownError);
      reply.mutable_status()->set_cause(body.error());
    }
    connection.Send(Type::kReply, {message->channel, message->stream, reply.SerializeAsString()});
  }
  return "the runtime closed the connection";
}

}  // namespace allot::test::gpu

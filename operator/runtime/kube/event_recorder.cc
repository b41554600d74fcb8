#include "operator/runtime/kube/event_recorder.h"

#include "operator/base/json_writer.h"
#include "operator/base/log.h"

namespace allot {

void EventRecorder::Normal(std::string_view kind, const Meta& about, std::string_view reason,
                           std::string_view message) {
  Record("Normal", kind, about, reason, message);
}

void EventRecorder::Warning(std::string_view kind, const Meta& about, std::string_view reason,
                            std::string_view message) {
  Record("Warning", kind, about, reason, message);
}

void EventRecorder::Record(std::string_view type, std::string_view kind, const Meta& about,
                           std::string_view reason, std::string_view message) {
  constexpr std::size_t kRemembered = 10'000;
  constexpr int kMostInFlight = 256;
  const Instant now = api_.loop().Now();
  if (recent_.size() >= kRemembered) recent_.clear();
  const auto [last, first] =
      recent_.try_emplace(std::hash<std::string>{}(fmt::format("{} {}", about.uid, message)), now);
  if (!first && now - last->second < 10min) return;
  last->second = now;
  log::Write(type == "Warning" ? log::Level::kWarning : log::Level::kInfo, reason,
             {{kind, about.Key()}, {"detail", message}});
  if (in_flight_ == kMostInFlight) return;

  const std::string time = FormatTime(api_.loop().WallNow());
  JsonWriter event(1000);
  event.Object().Field("type", type).Field("reason", reason).Field("message", message).Text("count").Raw("1");
  event.Field("firstTimestamp", time).Field("lastTimestamp", time);
  event.Text("metadata").Object().Field("name", "allot." + FreshToken(api_.loop())).EndObject();
  event.Text("source").Object().Field("component", "allot").EndObject();
  event.Text("involvedObject").Object().Field("apiVersion", "v1").Field("kind", kind);
  event.Field("namespace", about.ns).Field("name", about.name).Field("uid", about.uid).EndObject();
  ++in_flight_;
  scope_.Spawn(
      Send(Resource{"v1", "events"}.Path(about.ns.empty() ? "default" : about.ns), event.EndObject().Done()));
}

Task<> EventRecorder::Send(std::string path, std::string body) {
  const ApiResponse reply = co_await api_.Create(std::move(path), std::move(body));
  if (!reply.ok()) log::Debug("event not written", {{"error", reply.Message()}});
  --in_flight_;
}

}  // namespace allot

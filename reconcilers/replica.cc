#include "reconcilers/replica.h"

#include "operator/base/log.h"
#include "reconcilers/leader.h"

namespace allot {
namespace {

constexpr Metric kLeading{"allot_leader", "One if this replica leads and has taken over."};

Elector::Options TellingOf(const Caches& caches, Elector::Options election) {
  election.trouble = [&caches] { return caches.Unreadable(); };
  return election;
}

}  // namespace

Replica::Replica(Api& api, const Settings& settings, Metrics& metrics, Elector::Options election)
    : caches_(api, settings),
      endings_(api.loop(), caches_.pods),
      elector_(api, TellingOf(caches_, std::move(election)), [this](bool leading) { OnLeadership(leading); }),
      services_{settings, api, caches_, elector_, metrics, endings_},
      scope_(api.loop()) {
  metrics.Set(kLeading, {}, 0);
  for (Reflector* cache : caches_.All()) scope_.Spawn(cache->Run());
  scope_.Spawn(elector_.Run());
}

Replica::~Replica() = default;

void Replica::OnLeadership(bool leading) {
  term_.reset();
  leader_.reset();
  services_.metrics.Set(kLeading, {}, 0);
  if (!leading) return;
  term_ = std::make_unique<Scope>(loop());
  term_->Spawn(Lead());
}

Task<> Replica::Lead() {
  const std::vector<Booking> unfenced = co_await TakeOver(services_);
  leader_ = std::make_unique<Leader>(services_, unfenced);
  services_.metrics.Set(kLeading, {}, 1);
  log::Info("took over");
}

}  // namespace allot

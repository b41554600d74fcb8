#include "reconcilers/reservation/survey.h"

#include <algorithm>

#include "operator/model/keys.h"

namespace allot {
namespace {

// A reservation that has no NVML reports no type, so asking again soon would be of no use.
constexpr Duration kBetweenVisits = 10min;
constexpr int kVisitsAtOnce = 8;

bool Unlabelled(const NodeBook* book) {
  return book != nullptr && book->node && book->node->backend->uses_groups && !book->node->labelled;
}

bool NeedsGpuType(const Pod& pod) {
  const auto in_mib = [](const Ask& ask) { return ask.memory.mib > 0; };
  return (pod.UsesGroups() &&
          (pod.sharing->request.enforced || std::ranges::any_of(pod.sharing->request.asks, in_mib))) ||
         (pod.scheduling && !pod.scheduling->models.empty());
}

bool NeedsProbe(const NodeBook& book) {
  const Node& node = *book.node;
  const auto open = [](const Gpu& gpu) { return gpu.state == GpuState::kOpen; };
  return node.learned == GpuType() && node.shareable && !node.unschedulable &&
         std::ranges::all_of(book.gpus, open) && book.FreeGpus() > 0 && book.FreeSlots() > 0;
}

}  // namespace

Survey::Survey(Context& context, Reservations& reservations)
    : context_(context),
      reservations_(reservations),
      queue_(context.loop, "survey", 4, [this](std::string node) { return Reconcile(std::move(node)); }),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr&, const PodPtr& after) {
        if (after && after->reservation && Unlabelled(context_.ledger.FindNode(after->node)))
          queue_.Add(after->node);
      })),
      scope_(context.loop) {
  scope_.Spawn(WatchDemand());
}

Task<Reconciled> Survey::Reconcile(std::string name) {
  const NodeBook* book = context_.ledger.FindNode(name);
  if (!Unlabelled(book)) co_return Next::OnChange();
  std::vector<GpuType> reported;
  bool starting = false;
  for (const Gpu& gpu : book->gpus) {
    const PodPtr reservation = gpu.Primary();
    if (!reservation) continue;
    starting = starting || reservation->reservation->uuid.empty();
    reported.push_back(reservation->reservation->type);
  }
  if (reported.empty()) co_return Next::OnChange();
  const GpuType largest = std::ranges::max(reported, {}, &GpuType::mib);
  // The largest is kept: a pod that gets a smaller one is planned again, but none would be sent to a larger.
  if (largest.mib > book->node->learned.mib) co_return co_await Note(book->node->meta, largest);
  if (const auto visit = visits_.find(name); visit != visits_.end() && !starting)
    visit->second.keeping.reset();
  co_return Next::OnChange();
}

Task<Reconciled> Survey::Note(Meta node, GpuType type) {
  const Written reply =
      co_await context_.caches.nodes.Patch(MetadataPatch::For(node)
                                               .Annotate(keys::kGpuModel, type.model)
                                               .Annotate(keys::kGpuMemory, std::to_string(type.mib)));
  // The waiting pod may take the probe meanwhile.
  co_return reply.Outcome("annotating node").map([] { return Next::After(1s); });
}

Task<> Survey::WatchDemand() {
  for (;;) {
    co_await Sleep(context_.loop, 1s + 2ms * std::ssize(context_.ledger.nodes()));
    const Instant now = context_.loop.Now();
    std::erase_if(visits_, [now](const auto& visit) { return now - visit.second.began > kBetweenVisits; });
    int room = kVisitsAtOnce;
    for (auto& [node, visit] : visits_) {
      if (now - visit.began > context_.settings.reservation.timeout) visit.keeping.reset();
      room -= visit.keeping ? 1 : 0;
    }
    const auto waits_for_one = [this](const auto& pending) {
      return NeedsGpuType(*pending.second) && context_.ledger.Find(pending.first) == nullptr;
    };
    const auto due = [this](const auto& book) {
      return Unlabelled(book.get()) && NeedsProbe(*book) && !visits_.contains(book->name);
    };
    const auto& books = context_.ledger.nodes();
    if (std::ranges::none_of(books, due) || std::ranges::none_of(context_.cluster.pending(), waits_for_one))
      continue;
    while (room-- > 0 && co_await context_.elector.Confirm()) {
      const auto book = std::ranges::find_if(books, due);
      if (book == books.end()) break;
      const std::string node = (*book)->name;
      visits_[node] = {now, reservations_.KeepProbes(node)};
      co_await reservations_.Probe(node);
    }
  }
}

}  // namespace allot

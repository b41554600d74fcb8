#pragma once

#include <set>
#include <string>
#include <vector>

#include "operator/ledger/ledger.h"

namespace allot {

struct ByAge {
  bool operator()(const auto& a, const auto& b) const {
    return std::tie(a->meta.created, a->meta.name, a->meta.uid) <
           std::tie(b->meta.created, b->meta.name, b->meta.uid);
  }
  using is_transparent = void;
};

// How far some of a gang's members have got, against how many of them it needs.
struct Headcount {
  int min_member = 0;
  int bound = 0;  // Running or about to, not terminating.
  int succeeded = 0;
  int held = 0;
  int requested = 0;

  // Beyond those that are at that stage or past it.
  [[nodiscard]] int Short(Stage from) const;
  [[nodiscard]] int Surplus() const { return bound + succeeded - min_member; }
};

// A PodGroup whose members start all together or not at all. Valid until a pod or a GangSpec next changes.
struct Gang : Headcount {
  // A role with a minimum of its own.
  struct Part : Headcount {
    std::string role;
  };

  std::string key;
  const std::set<PodPtr, ByAge>* members = nullptr;  // The unfinished ones.
  std::vector<Part> parts;
  // The workload's roles of its first wave, while that has lost members which the rest may wait for. The
  // minimum then reaches only to those.
  std::set<std::string> mending;
  int started_with = 0;       // The most that a running member records.
  bool spec_missing = false;  // Its pods name a PodGroup or workload that has not been seen.
  bool finishing = false;     // A member has succeeded, so the rest are left alone.
  bool growing = false;       // What runs is whole, and the minimum includes a wave that has yet to start.
  bool has_claims = false;    // Some member has, on devices or volumes.
  bool has_whole_gpus = false;

  // How many more members must reach that stage, for the gang and each of its parts.
  [[nodiscard]] int Lacking(Stage from) const;
  [[nodiscard]] int Missing() const { return Lacking(Stage::kHeld); }
  [[nodiscard]] bool Started() const { return Lacking(Stage::kBound) == 0; }
  [[nodiscard]] bool Partial() const { return bound > 0 && (!mending.empty() || (!growing && !Started())); }
  // Whether that member must wait until the first wave is whole again.
  [[nodiscard]] bool Defers(const Pod& member) const;
  // The minimum by which what runs now is whole. One below the spec's also waives its roles.
  [[nodiscard]] int AsItRuns() const;
  // Whether the minimum is met without this member, by those that are no spares and are bound or go before
  // it.
  [[nodiscard]] bool CanSpare(const Pod& member, const Ledger& ledger) const;
};

}  // namespace allot

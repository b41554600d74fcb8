#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "operator/ledger/namespace_book.h"
#include "operator/ledger/node_book.h"
#include "operator/ledger/queue_book.h"

namespace allot {

// What does not change about a disruption budget as its pods come and go.
struct Shield {
  Selector selector;
  bool absolute = false;
  bool operator==(const Shield&) const = default;
};

// Who pays for the ledger's entries: their queues and their namespaces. Only the ledger changes it.
class Accounts {
 public:
  explicit Accounts(const DraBook& dra) : dra_(dra) {}

  // Each is undone by the same call with the opposite sign, provided that the node is as it was.
  void Enter(const Booking& booking, const NodeBook& book, int sign);
  void Offer(const NodeBook& book, int sign);
  // After a change to the claim, or to the devices that it holds.
  void Rebill(const std::string& claim);

  // With its part of the claims that it has.
  [[nodiscard]] Usage ChargeOf(const Booking& booking, const NodeBook& book) const;
  // Whether the pod can never be evicted, by its own mark or by a disruption budget.
  [[nodiscard]] bool IsFirm(const Pod& pod) const;
  // What the queues can have: all of the open nodes but for what other schedulers' pods take there, and what
  // they hold on the closed ones.
  [[nodiscard]] const Usage& capacity() const { return capacity_; }
  [[nodiscard]] std::span<const Booking* const> UsersOf(const std::string& claim) const;

  QueueBook queues;
  NamespaceBook namespaces;
  // By namespace. None of its entries may be in the accounts while this changes.
  std::map<std::string, std::vector<Shield>> shields;

 private:
  // A claim is paid for once by each queue whose pods use it.
  struct Bill {
    PodPtr payer;
    Usage charge;
    bool firm = false;
  };
  struct Claim {
    std::vector<const Booking*> users;
    std::vector<Bill> bills;
    Device expected;  // What it will be allocated, by the node of the last pod to get a place.
  };

  void Pay(const Pod& pod, const Usage& charge, bool firm, bool on_open_node, int sign);

  const DraBook& dra_;
  std::unordered_map<std::string, Claim> claims_;  // Those that some entry uses, by key.
  Usage capacity_;
};

// What the pod pays for that load on one GPU.
void AddShareTo(Usage& charge, const Pod& pod, const Device& device, const Load& load);

}  // namespace allot

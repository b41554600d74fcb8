#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/runtime/http/transport.h"
#include "test/harness/support/custom_kinds.h"
#include "test/harness/support/object.h"

namespace allot::test {

// An API server in memory, for what Allot asks of one. conformance_test.cc holds it to the real one's
// behaviour.
class FakeApi {
 public:
  using Observer =
      std::function<void(std::string_view kind, const ObjectPtr& before, const ObjectPtr& after)>;
  // Returns the object as admission leaves it.
  using Admitter = std::function<Result<std::string>(std::string_view kind, std::string object)>;
  using LineSink = std::function<void(const std::string&)>;

  explicit FakeApi(std::function<WallTime()> now) : now_(std::move(now)) {}

  ApiResponse Handle(const ApiRequest& request);
  // Sends the events since the path's resourceVersion, and later ones for as long as `sink` lives. False if
  // that version has been compacted, in which case the one event is the error.
  bool Watch(std::string_view path, const std::shared_ptr<LineSink>& sink);
  void Compact();
  void Serve(const CustomKind& kind) { custom_.emplace(kind.name(), kind); }

  void AddObserver(Observer observer) { observers_.push_back(std::move(observer)); }
  void SetAdmitter(Admitter admitter) { admitter_ = std::move(admitter); }

  [[nodiscard]] ObjectPtr Find(const std::string& kind, const std::string& key) const;
  [[nodiscard]] std::vector<ObjectPtr> All(const std::string& kind) const;
  // Differs if any write, or the order of any two, does.
  [[nodiscard]] std::size_t digest() const { return digest_; }

 private:
  struct Route;
  struct Stored {
    std::string json;
    ObjectPtr object;
  };
  struct Watcher {
    std::weak_ptr<LineSink> sink;
    std::shared_ptr<const Route> selection;  // Null for every object.
  };
  struct Kind {
    std::map<std::string, Stored> objects;
    std::vector<std::pair<Version, std::string>> history;
    std::list<Watcher> watchers;
  };

  [[nodiscard]] bool Serves(const Route& route) const;
  [[nodiscard]] bool StatusIsApart(const Route& route) const;
  ApiResponse List(const Route& route);
  ApiResponse Create(const Route& route, const std::string& body);
  ApiResponse Update(const Route& route, const Stored& stored, const ApiRequest& request);
  ApiResponse Delete(const Route& route, const Stored& stored, JsonView options, bool evicted = false);
  ApiResponse Bind(const Route& route, const Stored& stored, JsonView binding);
  ApiResponse Evict(const Route& route, const Stored& stored, JsonView eviction);
  ApiResponse Commit(const std::string& kind, const std::string& key, std::string_view type,
                     const std::string& json);

  const std::function<WallTime()> now_;
  std::map<std::string, Kind> kinds_;
  std::map<std::string, CustomKind> custom_;
  std::map<std::string, std::pair<Version, std::vector<std::string>>> continuations_;
  std::vector<Observer> observers_;
  Admitter admitter_;
  Version version_ = 1;
  Version compacted_ = 0;
  std::size_t digest_ = 0;
};

}  // namespace allot::test

#pragma once

#include <functional>
#include <string>

#include "operator/install/chart.h"
#include "operator/install/object_client.h"

namespace allot::install {

// Brings a cluster to what the chart says, or takes Allot off it. Either can be run again after a failure.
// Neither touches a Helm release.
class Installer {
 public:
  enum class EarlierValues { kKeep, kForget };

  // `say` gets the lines for the user, as things happen.
  Installer(ObjectClient& client, std::function<void(const std::string&)> say)
      : client_(client), say_(std::move(say)) {}

  // Writes nothing until the API server has accepted every object in a dry run.
  [[nodiscard]] Result<> Install(const Json& values, EarlierValues earlier);
  [[nodiscard]] Result<> Uninstall();

 private:
  struct Change {
    Json wanted;
    Json present;  // Null if it is new.
  };

  [[nodiscard]] Result<std::vector<Json>> FindInstalled(std::string_view helm_verb);
  [[nodiscard]] Result<Json> ReadEarlierValues(const std::vector<Json>& installed);
  [[nodiscard]] Result<Json> ReadRunningImage(const std::vector<Json>& installed);
  [[nodiscard]] Result<Target> DescribeTarget();
  [[nodiscard]] Result<std::vector<Change>> Plan(const Release& release, const Json& chosen);
  [[nodiscard]] Result<Json> ReadOnceSettled(const ObjectId& id);
  [[nodiscard]] Result<> Rehearse(const std::vector<Change>& changes);
  [[nodiscard]] Result<> Carry(const std::vector<Change>& changes);
  [[nodiscard]] Result<> Remove(const std::vector<Json>& objects);

  ObjectClient& client_;
  const std::function<void(const std::string&)> say_;
};

}  // namespace allot::install

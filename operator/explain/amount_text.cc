#include "operator/explain/amount_text.h"

#include <fmt/core.h>

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot::inspect {
namespace {

std::string AskText(const Ask& ask) {
  const std::string memory = ask.memory.mib > 0 ? fmt::format("{} MiB", ask.memory.mib)
                                                : FormatDecimal(ask.memory.millionths, Scale::kMillionths);
  const std::string cores = ask.cores > 0 ? fmt::format(" with {}% of the cores", ask.cores) : "";
  return ask.count == 1 ? fmt::format("{} of a GPU{}", memory, cores)
                        : fmt::format("{} of each of {} GPUs{}", memory, ask.count, cores);
}

}  // namespace

std::string Counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string ShareText(std::int64_t millionths) {
  const std::int64_t rounded = (millionths + 500) / 1000 * 1000;
  return FormatDecimal(rounded % kMillion == 0 ? millionths : rounded, Scale::kMillionths);
}

std::string SomeOf(std::span<const std::string> names) {
  constexpr std::size_t kNamed = 3;
  if (names.size() <= kNamed + 1) return Join(names, ", ");
  return fmt::format("{} and {} more", Join(names.first(kNamed), ", "), names.size() - kNamed);
}

std::string RequestText(const Pod& pod) {
  std::vector<std::string> parts;
  if (pod.sharing) {
    for (const Ask& ask : pod.sharing->request.asks) parts.push_back(AskText(ask));
  }
  if (pod.requests.gpus > 0) parts.push_back(Counted(pod.requests.gpus, "whole GPU"));
  if (!pod.claims.empty()) parts.push_back(Counted(std::ssize(pod.claims), "resource claim"));
  for (const auto& [name, amount] : pod.requests.extended)
    if (!keys::IsVgpuResource(name)) parts.push_back(fmt::format("{} {}", name, amount));
  if (pod.requests.cpu_milli > 0)
    parts.push_back("cpu " + FormatDecimal(pod.requests.cpu_milli, Scale::kThousandths));
  if (pod.requests.memory > 0) parts.push_back("memory " + FormatBytes(pod.requests.memory));
  return parts.empty() ? "no resources" : Join(parts, ", ");
}

}  // namespace allot::inspect

#include "reconcilers/context.h"

namespace allot {

Context::Context(const Services& services)
    : Services(services),
      loop(api.loop()),
      cluster(settings),
      packer(settings.policy),
      events(api),
      feeds(caches.Feed(cluster)),
      requests_by_pod(caches.requests,
                      [](const BindRequest& request) {
                        return request.open() ? std::vector{request.PodKey()} : std::vector<std::string>();
                      }),
      requests_by_group(caches.requests, [](const BindRequest& request) {
        return request.open() ? request.groups : std::vector<std::string>();
      }) {}

PodPtr Context::Current(const Meta& pod) const {
  PodPtr current = caches.pods.Find(pod.Key());
  return current && current->meta.uid == pod.uid ? current : nullptr;
}

}  // namespace allot

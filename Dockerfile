# The same image as `make image`, for hosts that are not Debian 12.
FROM debian:12 AS build
WORKDIR /src
COPY hack/setup hack/
RUN hack/setup --build-only
COPY . .
RUN cmake -S . -B build -G Ninja -DALLOT_TESTS=OFF && ninja -C build allot && hack/image-root build/allot /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/allot"]

# The image: keyheat and the libraries that it loads, with no shell and no package manager.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
COPY . /src
RUN /src/scripts/package.sh

# `--target package --output FOLDER` gives the .deb alone.
FROM scratch AS package
COPY --from=build /src/build/keyheat_*.deb /

FROM ${BASE} AS installed
COPY --from=package / /package/
COPY packaging/runtime_root.sh /
RUN apt-get update -qq && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends /package/*.deb ca-certificates && \
    /runtime_root.sh /runtime

FROM scratch
LABEL org.opencontainers.image.title=keyheat \
      org.opencontainers.image.description="Finds hot and big keys in Redis and Valkey traffic" \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=installed /runtime/ /
ENV PATH=/usr/bin LANG=C.UTF-8
EXPOSE 9479
# It is root, because container runtimes give capabilities to no other user. It drops them once it is capturing.
ENTRYPOINT ["/usr/bin/keyheat"]
CMD ["--help"]

# The image of every node. `edgelab image` fills rootfs/ from this machine with edgelab, BIRD and
# the libraries that they load, so nothing is pulled from a registry.
FROM scratch
COPY rootfs/ /
ENV PATH=/usr/local/bin LD_LIBRARY_PATH=/usr/local/lib/edgelab
ENTRYPOINT ["/usr/local/bin/edgelab"]

# Builds one package of the module in the build's context into an image that holds nothing else.
FROM golang:1.26 AS build
ARG PACKAGE=.
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -o /out/app "$PACKAGE"

FROM scratch
COPY --from=build /out/app /app
USER 65532:65532
ENTRYPOINT ["/app"]

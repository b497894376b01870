# From the top of the repository:  docker build -f examples/Dockerfile -t archiver .
# This image has not been built by the project. Its tests run archiver under the same conditions: see docs/operations.md.
FROM python:3.15-slim
COPY pyproject.toml README.md /src/
COPY archiver /src/archiver
COPY plugins /src/plugins
RUN pip install --no-cache-dir '/src[s3]' && rm -r /src
ENV ARCHIVER_CONFIG=/etc/archiver/archive.toml
# Any uid will do, as long as it stays the same. It needs no home.
USER 10001
ENTRYPOINT ["archiver"]
CMD ["snapshot"]

# The image needs bash, git, tar, and whatever the task's setup and check run.
FROM {image}
COPY . /tmp/zero-build
RUN bash /tmp/zero-build/prepare.sh && rm -rf /tmp/zero-build
WORKDIR /app

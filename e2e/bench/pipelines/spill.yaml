sources:
  in: {type: file, paths: ["${INPUT}"]}
sinks:
  out:
    type: splunk_hec
    inputs: [in]
    urls: ["${URL}"]
    token: bench-token
    compression: none
    queue: {when_full: spill}

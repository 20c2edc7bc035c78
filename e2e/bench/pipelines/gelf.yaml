sources:
  in: {type: gelf, listen: "udp://${LISTEN}"}
sinks:
  out:
    type: splunk_hec
    inputs: [in]
    urls: ["${URL}"]
    token: bench-token
    compression: none

sources:
  in: {type: file, paths: ["${INPUT}"]}
transforms:
  wanted: {type: filter, inputs: [in], when: level != "DEBUG"}
sinks:
  out: {type: discard, inputs: [wanted]}

package format

var logfmtFormat definition

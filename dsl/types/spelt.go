package types

// Spelt is Any for values from a format that tells integers from floats, so that
// 5 is an int and 5.0 a float. In JSON from elsewhere, 5 may be either.
var Spelt = &Type{Kind: AnyKind}

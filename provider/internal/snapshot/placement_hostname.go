package snapshot

// HostnameAnnotation holds the value of the kubernetes.io/hostname label that a roll took off an old node.
// It is part of the state format, and apart from the Turn because a node may lose the label before its turn.
const HostnameAnnotation = "eksroll.io/hostname"

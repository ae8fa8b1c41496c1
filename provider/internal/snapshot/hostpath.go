package snapshot

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// noteWrites finds the places on its node where a pod may keep data, and the claims that it only reads.
func noteWrites(pod *Pod, p *corev1.Pod) {
	for _, v := range p.Spec.Volumes {
		writes := func(c corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name && !m.ReadOnly })
		}
		written := slices.ContainsFunc(p.Spec.Containers, writes) || slices.ContainsFunc(p.Spec.InitContainers, writes)
		if v.HostPath != nil && holdsData(v.HostPath) && written {
			pod.hostPaths = append(pod.hostPaths, v.HostPath.Path)
		}
		if claim := v.PersistentVolumeClaim; claim != nil && (claim.ReadOnly || !written) {
			pod.readOnlyClaims = append(pod.readOnlyClaims, claim.ClaimName)
		}
	}
}

// holdsData is false for sockets, devices, logs, and what every node has of its own.
func holdsData(v *corev1.HostPathVolumeSource) bool {
	kind, name := ptr.Deref(v.Type, corev1.HostPathUnset), path.Clean(v.Path)
	if kind == corev1.HostPathSocket || kind == corev1.HostPathCharDev || slices.Contains([]string{".sock", ".socket", ".log"}, path.Ext(name)) {
		return false
	}
	return kind == corev1.HostPathBlockDev || !slices.ContainsFunc([]string{
		"/var/log", "/var/lib/docker/containers", "/run", "/var/run", "/var/lib/kubelet", "/dev", "/proc", "/sys",
		// These come with the node's image.
		"/etc/localtime", "/etc/timezone", "/etc/ssl/certs", "/etc/pki", "/etc/os-release", "/etc/machine-id", "/etc/hostname", "/etc/hosts",
		"/etc/resolv.conf", "/etc/passwd", "/etc/group", "/boot", "/bin", "/sbin", "/lib", "/lib64",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/src", "/usr/share/zoneinfo", "/usr/share/ca-certificates",
	}, func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
}

package userdata

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
)

// Cluster is what a node with a custom AMI has to be told in order to join.
type Cluster struct {
	Name                 string
	Endpoint             string
	CertificateAuthority string
	ServiceCIDR          string
}

var (
	clusterName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]*$`)
	httpsURL    = regexp.MustCompile(`^https://[][0-9A-Za-z._:/-]+$`)
)

func (c Cluster) validate(customAMI bool) error {
	var errs []error
	for _, field := range []struct {
		property, value string
		valid           func(string) bool
		want            string
	}{
		{"clusterName", c.Name, clusterName.MatchString, "the cluster's name"},
		{"clusterEndpoint", c.Endpoint, httpsURL.MatchString, "the cluster's endpoint, an https URL"},
		{"clusterCertificateAuthority", c.CertificateAuthority, isBase64, "the cluster's certificateAuthority.data, in base64"},
		{"clusterServiceCidr", c.ServiceCIDR, isServiceCIDR, "the range of the cluster's Services, like 10.100.0.0/16"},
	} {
		switch {
		case !customAMI && field.value != "":
			errs = append(errs, fmt.Errorf("%s: EKS supplies this unless the launch template sets imageId; "+
				"remove it, or set customAmi: true", field.property))
		case customAMI && !field.valid(field.value):
			errs = append(errs, fmt.Errorf("%s: a custom AMI needs %s", field.property, field.want))
		}
	}
	return errors.Join(errs...)
}

func isBase64(text string) bool {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return err == nil && len(decoded) > 0
}

func isServiceCIDR(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Contains(Cluster{ServiceCIDR: text}.dnsIP())
}

// dnsIP is where EKS puts the cluster's DNS Service: the tenth address of ServiceCIDR, which must
// parse. Left to itself, a node guesses, and guesses wrong for a range that the user chose.
func (c Cluster) dnsIP() netip.Addr {
	addr := netip.MustParsePrefix(c.ServiceCIDR).Masked().Addr()
	for range 10 {
		addr = addr.Next()
	}
	return addr
}

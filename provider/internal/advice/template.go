package advice

import "github.com/eksroll/pulumi-eksroll/provider/internal/ami"

func (s subject) conflictsWithTemplate() []Finding {
	if !s.Creating || !s.HasLaunchTemplate {
		return nil
	}
	const (
		besideTemplate = "EKS refuses it beside a launch template; "
		besideImage    = "EKS refuses it when the launch template sets imageId; remove one of the two"
	)
	// This very run may give a moving version another image, or none.
	imageMayChange := outputBehind(s.LaunchTemplateVersion) != ""
	var findings []Finding
	for _, conflict := range []struct {
		present, certain  bool
		property, message string
	}{
		{s.HasDiskSize, true, "diskSize", besideTemplate + "move it to the template's blockDeviceMappings"},
		{s.HasRemoteAccess, true, "remoteAccess", besideTemplate + "move it to the template's keyName and vpcSecurityGroupIds"},
		{s.hasCustomAMI() && s.family() != ami.Custom, !imageMayChange, "amiType", besideImage},
		{s.hasCustomAMI() && s.Version != "", !imageMayChange, "version", besideImage},
		{s.hasCustomAMI() && s.ReleaseVersion != "", !imageMayChange, "releaseVersion", besideImage},
	} {
		if conflict.present {
			findings = append(findings, Finding{Property: conflict.property, Message: conflict.message, Refused: conflict.certain})
		}
	}
	return findings
}

// outputBehind names the template's output that a moving version stands for. It is "" for a fixed one.
func outputBehind(version string) string {
	return map[string]string{"$Latest": "latestVersion", "$Default": "defaultVersion"}[version]
}

func (s subject) movingTemplateVersion() []Finding {
	output := outputBehind(s.LaunchTemplateVersion)
	if output == "" {
		return nil
	}
	return warning("launchTemplate.version", "EKS stores %q as a number, so every run sees a change and none can tell "+
		"when the template did change; write the launch template's %s output instead", s.LaunchTemplateVersion, output)
}

func (s subject) userDataThatCannotJoin() []Finding {
	if s.Template == nil {
		return nil
	}
	const property = "launchTemplate"
	data := readUserData(s.Template.UserData)
	switch {
	case s.hasCustomAMI():
		if !data.hasNodeConfig() && !data.isForBottlerocketOrWindows() {
			return warning(property, "it sets imageId and its user data has no NodeConfig, so if %s is AL2023 its nodes "+
				"will not join; write the user data with getNodeUserData and customAmi: true", s.Template.ImageID)
		}
	case s.family() == ami.AL2023 && data.usesBootstrapScript():
		return warning(property, "its user data uses /etc/eks/bootstrap.sh, which on AL2023 only fails; "+
			"write the user data with getNodeUserData, and give it the kubelet's flags as kubeletArgs")
	case s.family() == ami.AL2023 || s.family() == ami.AL2:
		if len(s.Template.UserData) > 0 && !data.multipart {
			return warning(property, "its user data is not MIME multipart, so EKS will fail to create the nodes; "+
				"pass the script to getNodeUserData as beforeJoin")
		}
	}
	return nil
}

func (s subject) hopLimitFalls() []Finding {
	if s.family() != ami.AL2023 || s.PriorAMIType == "" || ami.Family(s.PriorAMIType) == ami.AL2023 {
		return nil
	}
	const harm = "pods off the host network cannot use the node role's credentials; " +
		"give them EKS Pod Identity or IRSA, or set metadataOptions.httpPutResponseHopLimit to 2 in "
	switch {
	case !s.HasLaunchTemplate:
		return warning("amiType", "on AL2023 the metadata hop limit falls to 1, so "+harm+"a launch template")
	case s.Template != nil && s.Template.HopLimit < 2:
		return warning("launchTemplate", "it does not raise the metadata hop limit, and at AL2023's default of 1 "+harm+"the template")
	default:
		return nil
	}
}

package awssim

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A LaunchTemplate has versions numbered from 1, which is also its default.
type LaunchTemplate struct {
	ID, Name string
	Versions []TemplateVersion
}

// A TemplateVersion leaves out of its description whatever is zero.
type TemplateVersion struct {
	// UserData is plain text.
	UserData              string
	ImageID, InstanceType string
	HopLimit              int
	SecurityGroup         string
	// NodeLabels and NodeTaints stand for the kubelet's flags in the user data, and are not described.
	NodeLabels map[string]string
	NodeTaints []Taint
}

// AddLaunchTemplate makes a launch template and returns its id.
func (a *AWS) AddLaunchTemplate(name string, versions ...TemplateVersion) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.addTemplate(name, versions...)
}

func (a *AWS) addTemplate(name string, versions ...TemplateVersion) string {
	a.templateIDs++
	id := fmt.Sprintf("lt-%017x", a.templateIDs)
	a.templates = append(a.templates, LaunchTemplate{id, name, versions})
	return id
}

// AddTemplateVersion gives the template with this id a new latest version.
func (a *AWS) AddTemplateVersion(id string, version TemplateVersion) {
	a.mu.Lock()
	defer a.mu.Unlock()
	template := a.template(id, "")
	if template == nil {
		a.report(fmt.Errorf("no launch template %s", id))
		return
	}
	template.Versions = append(template.Versions, version)
}

func (a *AWS) template(id, name string) *LaunchTemplate {
	for i, template := range a.templates {
		if template.ID == id || id == "" && template.Name == name {
			return &a.templates[i]
		}
	}
	return nil
}

// resolve turns a number, $Latest or $Default into the number of a version that exists.
func (t *LaunchTemplate) resolve(version string) (number int, exists bool) {
	switch version {
	case "$Latest":
		number = len(t.Versions)
	case "$Default", "":
		number = 1
	default:
		number, _ = strconv.Atoi(version) // Zero does not exist.
	}
	return number, number >= 1 && number <= len(t.Versions)
}

func (a *AWS) describeLaunchTemplateVersions(r *request) (any, error) {
	template := a.template(r.FormValue("LaunchTemplateId"), r.FormValue("LaunchTemplateName"))
	if template == nil {
		return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist.")
	}
	wanted := r.list("LaunchTemplateVersion.%d")
	if len(wanted) == 0 {
		for i := range template.Versions {
			wanted = append(wanted, strconv.Itoa(i+1))
		}
	}
	var items []xmlText
	for _, version := range wanted {
		number, exists := template.resolve(version)
		if !exists {
			return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s.", version)
		}
		items = append(items, element("item", text("launchTemplateId", template.ID), text("launchTemplateName", template.Name),
			text("versionNumber", number), text("defaultVersion", number == 1), template.Versions[number-1].describe()))
	}
	return element("DescribeLaunchTemplateVersionsResponse", element("launchTemplateVersionSet", items...)), nil
}

func (v TemplateVersion) describe() xmlText {
	var fields []xmlText
	for name, value := range map[string]string{
		"userData": base64.StdEncoding.EncodeToString([]byte(v.UserData)), "imageId": v.ImageID, "instanceType": v.InstanceType,
	} {
		if value != "" {
			fields = append(fields, text(name, value))
		}
	}
	if v.SecurityGroup != "" {
		fields = append(fields, element("securityGroupIdSet", text("item", v.SecurityGroup)))
	}
	if v.HopLimit != 0 {
		fields = append(fields, element("metadataOptions", text("httpPutResponseHopLimit", v.HopLimit)))
	}
	return element("launchTemplateData", fields...)
}

func (a *AWS) createLaunchTemplate(r *request) (any, error) {
	data := r.parameters().under("LaunchTemplateData")
	userData, err := base64.StdEncoding.DecodeString(data["UserData"])
	if err != nil {
		return nil, refusal(http.StatusBadRequest, "InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	}
	version := TemplateVersion{UserData: string(userData), ImageID: data["ImageId"], InstanceType: data["InstanceType"], SecurityGroup: data["SecurityGroupId.1"]}
	version.readKubeletFlags()
	id := a.addTemplate(r.FormValue("LaunchTemplateName"), version)
	return element("CreateLaunchTemplateResponse", element("launchTemplate", text("launchTemplateId", id))), nil
}

var labelsFlag, taintFlag = regexp.MustCompile(`--node-labels=([\w./=,-]+)`), regexp.MustCompile(`--register-with-taints=([\w./-]+)=([\w.-]*):NoSchedule`)

func (v *TemplateVersion) readKubeletFlags() {
	if flag := labelsFlag.FindStringSubmatch(v.UserData); flag != nil {
		v.NodeLabels = map[string]string{}
		for label := range strings.SplitSeq(flag[1], ",") {
			key, value, _ := strings.Cut(label, "=")
			v.NodeLabels[key] = value
		}
	}
	if flag := taintFlag.FindStringSubmatch(v.UserData); flag != nil {
		v.NodeTaints = []Taint{{Key: flag[1], Value: flag[2], Effect: "NO_SCHEDULE"}}
	}
}

func (a *AWS) deleteLaunchTemplate(r *request) (any, error) {
	id := r.FormValue("LaunchTemplateId")
	if a.template(id, "") == nil {
		return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist.")
	}
	a.templates = slices.DeleteFunc(a.templates, func(t LaunchTemplate) bool { return t.ID == id })
	return element("DeleteLaunchTemplateResponse"), nil
}

// LaunchTemplates returns those that exist.
func (a *AWS) LaunchTemplates() []LaunchTemplate {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.templates)
}

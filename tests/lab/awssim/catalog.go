package awssim

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

type ssmParameter struct {
	value      string
	modifiedAt time.Time
}

// An Image is an AMI.
type Image struct {
	ID, Name string
	// ThirdParty is set on one that is not Amazon's. Anyone may publish an image under any name.
	ThirdParty bool
	// DeprecatedAt may be zero.
	CreatedAt, DeprecatedAt time.Time
}

// SetParameter stores an SSM parameter.
func (a *AWS) SetParameter(name, value string) { a.SetParameterAt(name, value, time.Now()) }

// SetParameterAt is SetParameter at another time.
func (a *AWS) SetParameterAt(name, value string, at time.Time) {
	a.locked(func() { a.parameters[name] = ssmParameter{value, at} })
}

// SetImage makes or changes a public AMI.
func (a *AWS) SetImage(image Image) { a.locked(func() { a.images[image.ID] = image }) }

// PublishAmazonLinux publishes a release and its image under a variant's SSM path, and recommends it.
func (a *AWS) PublishAmazonLinux(variant, release string, image Image) {
	a.SetImage(image)
	for _, name := range []string{variant + "/" + image.Name, variant + "/recommended"} {
		document := fmt.Sprintf(`{"schema_version":"2","image_id":%q,"image_name":%q,"release_version":%q}`, image.ID, image.Name, release)
		a.SetParameterAt(name, document, image.CreatedAt)
		a.SetParameterAt(name+"/image_id", image.ID, image.CreatedAt)
		a.SetParameterAt(name+"/release_version", release, image.CreatedAt)
	}
}

func (p ssmParameter) describe(name string) object {
	return object{"Name": name, "Type": "String", "Value": p.value, "Version": 1, "LastModifiedDate": p.modifiedAt.Unix()}
}

func (a *AWS) getParameter(r *request) (any, error) {
	var in struct{ Name string }
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	parameter, exists := a.parameters[in.Name]
	if !exists {
		return nil, refusal(http.StatusBadRequest, "ParameterNotFound", "")
	}
	return object{"Parameter": parameter.describe(in.Name)}, nil
}

func (a *AWS) getParametersByPath(r *request) (any, error) {
	var in struct {
		Path, NextToken string
		Recursive       bool
	}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	page, next := paged(slices.DeleteFunc(slices.Sorted(maps.Keys(a.parameters)), func(name string) bool {
		rest, isUnder := strings.CutPrefix(name, strings.TrimSuffix(in.Path, "/")+"/")
		return !isUnder || !in.Recursive && strings.Contains(rest, "/")
	}), in.NextToken, pageSize)
	described := []object{}
	for _, name := range page {
		described = append(described, a.parameters[name].describe(name))
	}
	if next == "" {
		return object{"Parameters": described}, nil
	}
	return object{"Parameters": described, "NextToken": next}, nil
}

func (a *AWS) describeImages(r *request) (any, error) {
	page, next := paged(slices.DeleteFunc(slices.Sorted(maps.Keys(a.images)), func(id string) bool {
		return !a.images[id].isAskedFor(r)
	}), r.FormValue("NextToken"), pageSize)
	var items []xmlText
	for _, id := range page {
		image := a.images[id]
		fields := []xmlText{text("imageId", id), text("name", image.Name), text("creationDate", timestamp(image.CreatedAt))}
		if !image.DeprecatedAt.IsZero() {
			fields = append(fields, text("deprecationTime", timestamp(image.DeprecatedAt)))
		}
		items = append(items, element("item", fields...))
	}
	fields := []xmlText{element("imagesSet", items...)}
	if next != "" {
		fields = append(fields, text("nextToken", next))
	}
	return element("DescribeImagesResponse", fields...), nil
}

func (i Image) isAskedFor(r *request) bool {
	deprecated := !i.DeprecatedAt.IsZero() && i.DeprecatedAt.Before(time.Now())
	if i.ThirdParty && r.FormValue("Owner.1") == "amazon" || deprecated && r.FormValue("IncludeDeprecated") != "true" {
		return false
	}
	for n, filter := range r.list("Filter.%d.Name") {
		if !slices.ContainsFunc(r.list(fmt.Sprintf("Filter.%d.Value.%%d", n+1)), func(pattern string) bool {
			matches, _ := path.Match(pattern, map[string]string{"name": i.Name, "image-id": i.ID}[filter]) // A bad pattern matches nothing.
			return matches
		}) {
			return false
		}
	}
	return true
}
